"""What is left of each grant, and for how long."""
