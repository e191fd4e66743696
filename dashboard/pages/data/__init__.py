"""What was read, what was rejected, what is missing, and how to turn it on."""
