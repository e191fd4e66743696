"""How the process uses memory and the processor."""

import gc
import os
import sys


def tune() -> None:
    """Call it before Polars and NumPy are imported."""
    # Polars gives freed memory back after half a second, only to ask for it again with the next chunk.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:5000,narenas:1")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's idle threads spin at start, and we never use them
    gc.set_threshold(100_000)  # at the usual 700, searching the libraries for cycles is a sixth of the start-up


def give_way() -> None:
    """Long work leaves the processor to pages, and on a head node, to the scheduler.

    This lowers the priority of the calling thread, and of those that it starts, for good.
    """
    if sys.platform == "linux":  # elsewhere, all threads of a process have the same
        os.nice(10)
