"""Usage per group and period, and what bills are made from."""
