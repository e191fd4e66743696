"""What every page stands in: its URL, its context, its cards and the shell around them."""
