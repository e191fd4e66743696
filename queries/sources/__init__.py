"""What was read, and what it covers."""
