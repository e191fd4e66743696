"""What ran, runs and is planned, and where."""
