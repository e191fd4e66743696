"""Joins the directory onto rows of usage. The rows are masked by then, so `(others)` finds no name."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import polars as pl

from serfboard.periods import Period
from serfboard.queries.directory.directory import check_site_keys, listed, rules_of
from serfboard.queries.directory.file import MATCHED, REPLACED
from serfboard.queries.directory.rules import Rules
from serfboard.queries.keys import KEYS, ROW_KEYS, key_sql, run_filter
from serfboard.queries.selection import Selection
from serfboard.queries.visibility import restriction
from serfboard.store import Snapshot
from serfboard.store.columns import OTHERS


@dataclass(frozen=True)
class Lookup:
    """What one selection needs of the directory. A query that uses `onto` takes its `frames` and `values`."""

    tables: dict[str, list[pl.DataFrame]] = field(default_factory=dict)
    """By key, the winning one first."""
    condition: str = "true"
    values: dict[str, Any] = field(default_factory=dict)
    masked: bool = False

    @property
    def frames(self) -> dict[str, pl.DataFrame]:
        return {f"directory_{n}": table for n, table in enumerate(t for own in self.tables.values() for t in own)}

    @property
    def columns(self) -> set[str]:
        """Those that the rows must have."""
        return {name for table in self.frames.values() for name in table.columns[:-3]} | {*self.tables} & {*REPLACED}

    def changes(self, window: Period) -> set[int]:
        """The moments at which runs must be cut."""
        moments = (at for table in self.frames.values() for name in ("start", "end") for at in table[name].unique())
        return {at for at in moments if window.start < at < window.end}

    def onto(self, rows: str, moment: str) -> str:
        """The rows of this query that meet the conditions on its keys, with those as they were at the `moment`."""
        if not self.tables:
            return rows
        joins, shown, names = [], {}, iter(self.frames)
        for key, tables in self.tables.items():
            found = []
            for table, name in zip(tables, names, strict=False):
                same = "".join(f'{name}."{column}" = r."{column}" AND ' for column in table.columns[:-3])
                joins.append(f'LEFT JOIN {name} ON {same}{name}.start <= {moment} AND {moment} < {name}."end"')
                found.append(f"{name}.value")
            shown[key] = f"coalesce({', '.join(found)}, {f'r.{key_sql(key)}' if key in REPLACED else 'NULL::VARCHAR'})"
            if self.masked:
                shown[key] = f"""if('{OTHERS}' IN (r."user", r.project, r.account), '{OTHERS}', {shown[key]})"""
        kept = ", ".join(key_sql(key) for key in shown if key in REPLACED)
        columns = ", ".join(f"{sql} AS {key_sql(key)}" for key, sql in shown.items())
        joined = f"SELECT r.* {kept and f'EXCLUDE ({kept})'}, {columns} FROM ({rows}) r {' '.join(joins)}"
        return f"FROM ({joined}) WHERE {self.condition}"


def lookup(snapshot: Snapshot, selection: Selection) -> Lookup:
    keys = sorted(selection.keys - {*KEYS, *ROW_KEYS})
    check_site_keys(snapshot, keys)
    keys += [key for key in REPLACED if key in selection.keys and key in listed(snapshot)]
    if not keys:
        return Lookup()
    tables = {key: snapshot.cached(("directory tables", key), partial(_tables, snapshot, key)) for key in keys}
    wanted, viewer = run_filter(replace(selection, cluster=None), keys), restriction(snapshot)
    del wanted.values["cluster"]  # the query's own filter has it
    return Lookup(tables, wanted.sql, wanted.values, bool(viewer and not viewer.all_usage))


def _tables(snapshot: Snapshot, key: str) -> list[pl.DataFrame]:
    dated = {"start": pl.Int64(), "end": pl.Int64(), "value": pl.String()}
    tables = list(Rules(rules_of(snapshot, key), MATCHED).tables()) or [(("user",), [])]
    return [pl.DataFrame(rows, {**dict.fromkeys(keys, pl.String()), **dated}, orient="row") for keys, rows in tables]
