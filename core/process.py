"""How the process uses memory and the processor."""

import gc
import os


def tune() -> None:
    """Call it before Polars and NumPy are imported."""
    # One arena that keeps freed memory for the next chunk takes a tenth off a load's peak.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:5000,narenas:1")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's idle threads spin at start, and we never use them
    gc.set_threshold(100_000)  # at the usual 700, searching the libraries for cycles is a fifth of a short command
