"""Hosts: their capacity, use and health."""
