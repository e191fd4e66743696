"""Tables as immutable Parquet parts, listed in one manifest."""
