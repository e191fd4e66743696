"""Long work leaves the processor to pages, and on a head node, to the scheduler."""

import os
import sys


def give_way() -> None:
    """Lowers the priority of this thread, and of those that it starts, for good."""
    if sys.platform == "linux":  # elsewhere, all threads of a process have the same
        os.nice(10)
