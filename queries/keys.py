"""The keys by which figures are grouped and filtered."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import polars as pl

from serfboard.errors import UsageError, unknown_name
from serfboard.periods import UNITS
from serfboard.queries.selection import Selection

_COLUMNS = ("cluster", "user", "group", "account", "project", "department", "queue", "host", "outcome", "category")
RUN_KEYS = {name: f'"{name}"' for name in _COLUMNS} | {
    "size": "size_class(cores)",
    "pe": "pe",
    "slots": "cores",
    "name": "name",
    "job_id": "job_id",
    "task_id": "task_id",
    "qos": "qos",
    "gpu_type": "gpu_type",
}
"""Each with its SQL over a row of runs."""
ROW_KEYS = RUN_KEYS | {name: name for name in ("wait", "started", "ended", "cores", "source", "line")}
"""With those that only rollups and bills are grouped by."""
TIME_KEYS = ("prime", *UNITS, "time")
KEYS = (*RUN_KEYS, *TIME_KEYS)


@dataclass(frozen=True)
class Filter:
    sql: str
    values: dict[str, object]


def check_keys(keys: Iterable[str], allowed: Collection[str] = KEYS) -> None:
    for key in sorted(keys):
        if key not in allowed:
            raise UsageError(unknown_name("key", key, allowed))


def key_sql(key: str) -> str:
    """A key that runs lack is the directory's, whose columns are named so that they cannot meet those of runs."""
    return ROW_KEYS.get(key) or _quoted(f"listed {key}")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def run_filter(selection: Selection, keys: Collection[str] = RUN_KEYS) -> Filter:
    """The selection's cluster, and its conditions on these keys."""
    terms = ["true" if selection.cluster is None else "cluster = $cluster"]
    values: dict[str, object] = {"cluster": selection.cluster}
    for key in keys:
        wanted, name, text = selection.values(key), key.encode().hex(), f"coalesce({key_sql(key)}::VARCHAR, '')"
        if len(wanted) == 1 and wanted[0] and key != "slots":  # this form lets DuckDB skip whole parts
            terms.append(f"{key_sql(key)} = $where_{name}")
            values[f"where_{name}"] = wanted[0]
        elif wanted:
            terms.append(f"list_contains($where_{name}, {text})")
            values[f"where_{name}"] = wanted
        if unwanted := [value for other, value in selection.unless if other == key]:
            terms.append(f"NOT list_contains($unless_{name}, {text})")
            values[f"unless_{name}"] = unwanted
    return Filter(" AND ".join(terms), values)


def run_columns(selection: Selection) -> str:
    """The selection's keys, other than those of time, as the start of a SELECT list."""
    return "".join(f"{key_sql(key)} AS {_quoted(key)}, " for key in selection.by if key not in TIME_KEYS)


def filtered(frame: pl.DataFrame, selection: Selection) -> pl.DataFrame:
    """For views that list things: conditions apply to the view's own columns."""
    check_keys((key for key, _ in selection.where), frame.columns)
    for key in {key for key, _ in selection.where}:
        text, wanted = pl.col(key).cast(pl.String).fill_null(""), selection.values(key)
        # A job can wait in several queues at once.
        among = [text.str.split(",").list.contains(name) for name in wanted if key == "queue"]
        frame = frame.filter(pl.any_horizontal(text.is_in(wanted), *among))
    return frame


def natural(name: str) -> pl.Expr:
    """Sorts n2 before n10."""

    def ranks(values: pl.Series) -> pl.Series:
        distinct = values.unique().drop_nulls()  # far fewer, as a rule
        return values.replace_strict(distinct, _padded(distinct).rank("dense"), default=None, return_dtype=pl.UInt32)

    return pl.col(name).cast(pl.String).map_batches(ranks, pl.UInt32)


def _padded(names: pl.Series) -> pl.Series:
    return names.str.replace_all(r"(\d+)", "000000000000${1}").str.replace_all(r"0*(\d{12})", "${1}")
