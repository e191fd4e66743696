"""Who people are and where they belong: keys that no record states, joined onto usage when it is asked for."""
