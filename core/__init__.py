"""Schedule visualization and accounting for batch clusters.

The public names are resolved on first use, so that importing the package loads no heavy library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from serfboard.errors import SerfboardError as SerfboardError
    from serfboard.ingest.remote.recorder import Recorder as Recorder
    from serfboard.queries.api import Views as Views
    from serfboard.queries.api import open as open

_PUBLIC = {"Recorder": "serfboard.ingest.remote.recorder", "SerfboardError": "serfboard.errors"}
_PUBLIC |= dict.fromkeys(("open", "Views"), "serfboard.queries.api")


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'serfboard' has no attribute {name!r}")
    return getattr(import_module(_PUBLIC[name]), name)
