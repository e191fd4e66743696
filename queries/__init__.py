"""Every figure, defined once: a snapshot and a selection in, a frame out."""
