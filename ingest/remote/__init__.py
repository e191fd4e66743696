"""Sending logs and events to another serfboard, and receiving them."""
