"""Which hosts are full, idle, down, or failing their jobs."""
