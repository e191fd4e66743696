"""One reader for each scheduler's formats."""
