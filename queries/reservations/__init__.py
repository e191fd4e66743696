"""Reservations, the starts that they promised, and why those moved."""
