"""Finding files, knowing them again, and cutting them into chunks."""
