"""Putting what readers make of a source into the store."""
