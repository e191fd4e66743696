"""Tells people when a finding begins and when it ends."""
