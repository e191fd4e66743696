"""The views for Python programs, as `serfboard.open`."""

import os
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path

import polars as pl

from serfboard.errors import UsageError
from serfboard.queries.selection import parse_selection
from serfboard.queries.views import VIEWS, view_named
from serfboard.settings import load_settings
from serfboard.store import Store

Names = str | Iterable[str]
Time = str | int | date
"""ISO 8601, epoch seconds, a date or a datetime. One with no zone is in the selection's."""


class Views:
    """Reads a store, and never changes what it holds. Each answer is of the latest commit."""

    def __init__(self, store: Store) -> None:
        self._store = store

    @property
    def names(self) -> list[str]:
        return list(VIEWS)

    def view(
        self,
        name: str,
        *,
        period: str | None = None,
        start: Time | None = None,
        end: Time | None = None,
        timezone: str | None = None,
        cluster: str | None = None,
        where: Mapping[str, object] | Names = (),
        by: Names = (),
        at: Time | None = None,
        cycle: int | None = None,
        measures: Names = (),
        compare: bool = False,
        step: str | None = None,
    ) -> pl.DataFrame:
        """What `serfboard export NAME` gives for the options of these names; `start` and `end` are `--from` and `--to`.

        `where` maps each key to a value or a list of alternatives, in which None is the unknown. Times in the frame
        are in UTC. A bad argument raises `serfboard.SerfboardError`, whose message names the cure.
        """
        chosen, snapshot = view_named(name), self._store.snapshot()
        selection = parse_selection(
            snapshot,
            period=period,
            start=_text(start),
            end=_text(end),
            timezone=timezone,
            cluster=cluster,
            where=_conditions(where),
            by=",".join(_listed(by)),
            at=_text(at),
            cycle=cycle,
            measures=",".join(_listed(measures)),
            compare=compare,
            step=step,
        )
        return chosen.frame(snapshot, selection)


def open(store: str | os.PathLike[str] | None = None, *, config: str | os.PathLike[str] | None = None) -> Views:
    """The store and the settings are found as the command finds them, with `--store` and `--config`."""
    opened = Store(load_settings(*(Path(path).expanduser() if path else None for path in (config, store))))
    opened.snapshot()  # a wrong path is refused here
    return Views(opened)


def _text(time: Time | None) -> str | None:
    return time.isoformat() if isinstance(time, date) else None if time is None else str(time)


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _conditions(where: Mapping[str, object] | Names) -> list[str]:
    if not isinstance(where, Mapping):
        return _listed(where)
    conditions = []
    for key, wanted in where.items():
        values = list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
        if not values:
            raise UsageError(f'where["{key}"] is an empty list; give a value, or leave the key out')
        conditions += [
            f"{key}={'' if value is None else str(value).lower() if isinstance(value, bool) else value}"
            for value in values
        ]
    return conditions
