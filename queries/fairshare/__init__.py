"""Share trees, and decayed usage beside each node's target."""
