"""Tables derived from the stored ones. They are caches, made on first use and kept for the life of a snapshot."""
