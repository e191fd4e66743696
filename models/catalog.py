"""The tables as people query them, in `serfboard sql` and in `serfboard.duckdb`: with timestamps and sources' paths."""

from pathlib import Path

from serfboard.files import replacing
from serfboard.models.database import Database, new_instance
from serfboard.store.manifest import Manifest
from serfboard.store.tables import PRIVATE_TABLES, TABLES, TIME_COLUMNS

CATALOG = "serfboard.duckdb"
_INTERNAL = ("key_time", "key_text", "rank", "completeness", "digest", "raw_id", "server", "zoneless", "composed")
_USAGE = (
    "if(estimated, 0, cores * elapsed) AS core_seconds",
    "if(estimated, 0, gpus * elapsed) AS gpu_seconds",
    "if(estimated, cores * elapsed, 0) AS estimated_core_seconds",
    "last_of_job",
)


def create_public_views(database: Database) -> None:
    views = {"sources": f"SELECT * REPLACE ({_public('as_of')}, {_public('loaded')}) FROM stored.sources t"}
    for name, table in TABLES.items():
        if name not in PRIVATE_TABLES:
            columns = [_public(column) for column in table.columns if column not in _INTERNAL]
            rows = "derived.runs(-forever(), forever())" if name == "runs" else f"stored.{name}"
            if name == "runs":
                columns += _USAGE
            paths = "LEFT JOIN stored.sources s ON s.id = t.source" if "source" in table.columns else ""
            views[name] = f"SELECT {', '.join(columns)} FROM {rows} t {paths}"
    for name, sql in views.items():
        database.define(database.connection, sql)
        database.connection.execute(f"CREATE VIEW {name} AS {sql}")


def publish_catalog(folder: Path, manifest: Manifest) -> None:
    with replacing(folder / CATALOG, private=True) as temporary:
        database = Database(folder, manifest, own=new_instance(file=temporary))
        with database.connection as connection:
            connection.execute("BEGIN")
            create_public_views(database)
            connection.execute("COMMIT; USE memory; DETACH serfboard")


def _public(name: str) -> str:
    if name in TIME_COLUMNS:
        return f'make_timestamp(t."{name}" * 1000000) AS "{name}"'
    return "s.path AS source" if name == "source" else f't."{name}"'
