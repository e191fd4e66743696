"""One module for each native file, laid out as Son of Grid Engine 8.1.9 writes it."""
