"""Finds, follows and reads sources. Scheduler dialects end here."""
