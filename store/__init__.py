"""Tables as immutable Parquet parts, listed in one manifest."""

from serfboard.store.snapshot import Snapshot
from serfboard.store.store import Store

__all__ = ["Snapshot", "Store"]
