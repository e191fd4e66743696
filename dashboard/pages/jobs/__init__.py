"""Find a job, a user or a category, and see who waits and who wastes."""
