"""A seeded simulator of a backfilling scheduler that writes native Grid Engine files."""
