"""Tables that are derived from the stored ones. The writer builds them, and readers only read."""
