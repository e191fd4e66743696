"""Is the data current? Why are cores idle while jobs wait? What needs attention?"""
