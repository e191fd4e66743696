"""The inputs of models that are no tables: code, settings and the list of sources. The manifest has their digests."""

import hashlib
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb

from serfboard.settings import Settings
from serfboard.store.manifest import Manifest

CODE = "code"


def changed_recipes(manifest: Manifest, settings: Settings, zone: ZoneInfo) -> dict[str, str]:
    """The digests that differ from those with which the models were built."""
    dated = any(entry.since or entry.until for entry in settings.capacity)
    sources = manifest.sources.values()
    inputs = {
        CODE: _code(),
        "settings.timezone": zone.key,
        "settings.capacity": (settings.capacity, dated and settings.timezone.key),
        "settings.fairshare": settings.fairshare.model_dump(exclude_unset=True, exclude={"shares"}),
        "stored.sources": [(one.id, one.cluster, one.format, not one.as_of, one.assumed) for one in sources],
    }
    digests = {name: hashlib.sha256(repr(value).encode()).hexdigest()[:16] for name, value in inputs.items()}
    return {name: digest for name, digest in digests.items() if manifest.recipes.get(name) != digest}


@cache
def _code() -> str:
    """With DuckDB's version, since ids are made with its hash function."""
    files = sorted(file for ending in ("py", "sql") for file in Path(__file__).parent.rglob(f"*.{ending}"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest() + duckdb.__version__
