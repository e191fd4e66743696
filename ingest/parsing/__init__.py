"""What the readers of several schedulers share."""
