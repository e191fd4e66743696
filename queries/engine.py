"""Runs SQL on a snapshot.

`stored.NAME` is a table on disk and `derived.NAME` a model. One with times can be asked for a period, as
`derived.runs($lo, $hi)`, and then reads only the parts that reach into it. Values are bound as `$name`; what a user
typed never becomes SQL text.
"""

import hashlib
import pickle
import shutil
import weakref
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl

from serfboard.files import temporary_folder
from serfboard.models.build import Builder
from serfboard.models.database import Database, fetch
from serfboard.models.graph import MODELS, following
from serfboard.models.recipes import CODE, changed_recipes
from serfboard.models.references import references
from serfboard.queries.limits import within_limit
from serfboard.queries.visibility import restriction
from serfboard.store import Snapshot
from serfboard.store.columns import OTHERS
from serfboard.store.manifest import Manifest
from serfboard.store.transaction import Transaction


@cache
def sql_file(name: str) -> str:
    return (Path(__file__).parent / f"{name}.sql").read_text(encoding="utf-8")


def query(
    snapshot: Snapshot, sql: str, frames: Mapping[str, pl.DataFrame] | None = None, /, **values: object
) -> pl.DataFrame:
    """The `frames` are tables for this query. Values that the SQL does not use are ignored.

    The snapshot caches the answer, since the views and cards of a page ask many of the same questions.
    """
    asked = hashlib.blake2b(pickle.dumps((frames, values))).digest()
    return snapshot.cached((sql, asked), partial(query_once, snapshot, sql, frames, **values))


def query_once(
    snapshot: Snapshot, sql: str, frames: Mapping[str, pl.DataFrame] | None = None, /, **values: object
) -> pl.DataFrame:
    """For a long list, which would crowd out other answers."""
    viewer = restriction(snapshot)
    manifest = manifest_for(snapshot, sql)
    with _database(snapshot.unmasked, manifest, masked=viewer is not None).cursor(sql, frames or {}) as cursor:
        if viewer:
            told = {
                "viewer": viewer.user != OTHERS and viewer.user,
                "viewer_leads": sorted(viewer.projects - {OTHERS}),
                "viewer_usage": viewer.all_usage,
            }
            for name in filter(told.get, told):
                cursor.execute(f"SET VARIABLE {name} = $value", {"value": told[name]})
        with within_limit(cursor):
            return fetch(cursor, sql, values)


def built_zone(snapshot: Snapshot) -> ZoneInfo:
    """Of the rollups' days. In any other zone the answers are the same, and come from the runs."""
    return ZoneInfo(snapshot.manifest.timezone) if snapshot.manifest.timezone else snapshot.settings.timezone


def manifest_for(snapshot: Snapshot, sql: str) -> Manifest:
    """The snapshot's own, unless other settings or another version built the models. A reader changes no store, so
    it then builds those that the SQL reads for itself, in a temporary folder."""

    def outdated() -> set[str]:
        recipes = changed_recipes(snapshot.manifest, snapshot.settings, built_zone(snapshot))
        return set(MODELS) if CODE in recipes else following(recipes)

    if not (stale := snapshot.unmasked.cached("outdated", outdated)):
        return snapshot.manifest
    own = snapshot.unmasked.cached("builder", partial(own_builder, snapshot))
    with own.database.connection.cursor() as cursor:
        models = {name for name, _ in references(cursor, sql).tables}
    own.update(models & stale)
    return own.transaction.manifest


def own_builder(snapshot: Snapshot) -> Builder:
    transaction = Transaction(snapshot.folder, snapshot.manifest.copy(), scratch := temporary_folder())
    weakref.finalize(transaction.manifest, shutil.rmtree, scratch, ignore_errors=True)
    return Builder(transaction, snapshot.settings, built_zone(snapshot))


def _database(snapshot: Snapshot, manifest: Manifest, *, masked: bool) -> Database:
    key = ("database", id(manifest), masked)  # the database keeps its manifest, and so that id
    return snapshot.cached(key, partial(Database, snapshot.folder, manifest, masked=masked))
