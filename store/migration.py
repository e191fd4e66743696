"""Brings a store of an older format up to today's, in one commit. No old part is touched before that."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from serfboard.errors import StoreError
from serfboard.store.checksums import Damage, content_of
from serfboard.store.manifest import FORMAT_VERSION, PARTS, Part, read_manifest
from serfboard.store.plausibility import credible
from serfboard.store.records import merge_records
from serfboard.store.repair import give_up_parts
from serfboard.store.tables import GPU_TYPE, RECORD_TABLES
from serfboard.store.transaction import LARGE_PART_ROWS, Transaction

_TABLES = {"shadowed_runs": "runs", "shadowed_steps": "steps"}
_COLUMNS = {"fullness": "completeness"}
_RAW_ID = pl.col("attributes").str.extract(r'^\{"raw_id":"([0-9]+)"')
_IDENTITY = {
    "raw_id": pl.when((pl.col("job_id") != _RAW_ID) | pl.col("task_id").is_not_null()).then(_RAW_ID),
    # Format 1 does not tell whether a dump was in epoch seconds. PBS's listings have rank 2.
    "zoneless": pl.col("scheduler").is_in(["slurm", "loadleveler"])
    | ((pl.col("scheduler") == "pbs") & (pl.col("rank") == 2)),
}
_IS_LOST = (pl.col("scheduler") == "gridengine") & pl.col("status").is_in(["18", "19", "20", "21", "22", "37"])
_OUTCOME = pl.when(_IS_LOST, outcome="not_started").then(pl.lit("node_failure")).otherwise("outcome")
_ATTRIBUTES = pl.col("attributes").str
_TYPES = _ATTRIBUTES.extract_all(r"gres/gpu:[^=,]+").list.eval(pl.element().str.strip_prefix("gres/gpu:"))
_ENERGY = _ATTRIBUTES.extract(r'(?:[",]energy=|\.energy_used":")([0-9]{1,15})[",]').cast(pl.Float64)
_ASKED = {
    "qos": _ATTRIBUTES.extract(r'[".]qos":"([^"]+)"'),
    "gpu_type": pl.coalesce(
        _TYPES.list.sort().list.join("+").replace("", None),
        _ATTRIBUTES.extract(r'\.gpu_type":"([^"]+)"'),
        pl.col("category").str.replace(" -soft.*", "").str.extract(GPU_TYPE),
    ),
}
_CHARGED = {
    "billing": _ATTRIBUTES.extract(r'"billing":([0-9]+)').cast(pl.Float64),
    "energy_joules": pl.when(_ENERGY > 0).then(_ENERGY),
}


def migrate(transaction: Transaction, without: Sequence[Damage] = ()) -> None:
    """Each record goes through the checks of a load again, part by part, but none is refused. A damaged part is,
    unless a repair goes on `without` it."""
    if transaction.manifest.format == FORMAT_VERSION:
        return
    give_up_parts(transaction, without)
    for source in list(transaction.manifest.sources.values()):  # or a reload would make it the latest word
        transaction.put_source(replace(source, written=source.loaded * 10**9))
    parts, completeness = list(transaction.manifest.parts), _completeness(transaction)
    for part in parts:
        transaction.drop(part)
    for part in sorted(parts, key=lambda part: ("steps" in part.table, part.table)):
        if isinstance(rows := _read(transaction.folder, part), Damage):
            raise StoreError(f"{rows}. {rows.cure}")
        table, rows = _TABLES.get(part.table, part.table), rows.rename(_COLUMNS, strict=False)
        if table in (*RECORD_TABLES, "jobs"):
            rows = rows.with_columns(**_ASKED)
        if table in RECORD_TABLES:
            rows = rows.with_columns(completeness=completeness, outcome=_OUTCOME)
            rows = credible(transaction, table, rows.with_columns(**_IDENTITY, **_CHARGED), "", zoned=True)
            # Each shadowed record has rivals, which are held in memory with it.
            for some in rows.iter_slices(LARGE_PART_ROWS // 2) if "shadowed" in part.table else [rows]:
                merge_records(transaction, table, some, "join")
        else:
            transaction.append(
                table, credible(transaction, table, rows, part.merge_group, zoned=True), part.merge_group
            )
    transaction.manifest.format, transaction.changed = FORMAT_VERSION, True


def _completeness(transaction: Transaction) -> pl.Expr:
    """On today's scales, as of a line that was not cut. An event's was its length."""
    formats = {source.id: source.format for source in transaction.manifest.sources.values()}
    format, old = pl.col("source").replace_strict(formats, default="", return_dtype=pl.String), pl.col("completeness")
    return (
        pl.when(pl.col("rank") == -1)
        .then(0)
        .when(format == "pbs-accounting")
        .then(old.clip(upper_bound=10**8) * 10 + len("00:00:00"))
        .when(format == "maui-moab-events")
        .then(old.clip(upper_bound=1) * 10**8 + 10**6)
        .otherwise(old)
    )


def unreadable_parts(folder: Path) -> list[Damage]:
    """Those that keep a store of an older format from being migrated."""
    manifest = read_manifest(folder)
    read = (_read(folder, part) for part in manifest.parts if manifest.format < FORMAT_VERSION)
    return [one for one in read if isinstance(one, Damage)]


def _read(folder: Path, part: Part) -> pl.DataFrame | Damage:
    """With no checksum, damage shows only here."""
    try:
        return pl.read_parquet(content_of(folder / PARTS / part.file))
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return Damage(folder / PARTS / part.file, part)
