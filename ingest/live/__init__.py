"""Following logs and pipes, and running collectors."""
