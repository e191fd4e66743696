"""Runs, and the jobs that wait."""
