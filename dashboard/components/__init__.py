"""What cards are made of, and the parts that several pages show."""
