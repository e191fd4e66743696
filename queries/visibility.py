"""Whether a viewer's queries read masked tables. What each column then shows is declared with it, in the store's
tables and in the models. Filters and groupings see only what is left."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from serfboard.access import Visibility
from serfboard.errors import SettingsError
from serfboard.store import Snapshot
from serfboard.store.columns import OTHERS

OWNER_COLUMNS = ("user", "group", "account", "project", "department", "qos")


def restriction(snapshot: Snapshot) -> Visibility | None:
    """None where every job is seen by name."""
    return None if snapshot.visibility is None or snapshot.visibility.all_jobs else snapshot.visibility


def is_own(snapshot: Snapshot) -> pl.Expr:
    """Over rows with nothing hidden: those of which the viewer may see all."""
    if not (viewer := restriction(snapshot)):
        return pl.lit(True)
    return (pl.col("user").eq_missing(viewer.user or OTHERS) | pl.col("project").is_in(viewer.projects)).fill_null(
        False
    )


def own_rows(snapshot: Snapshot) -> str:
    """The condition that leaves other people's jobs out of a list, where anonymous rows would only be in the way."""
    return f""""user" IS DISTINCT FROM '{OTHERS}'""" if restriction(snapshot) else "true"


@contextmanager
def hiding_faults(snapshot: Snapshot, subject: str) -> Iterator[None]:
    """The message about a fault in a sheet or a rate can name people."""
    try:
        yield
    except SettingsError:
        if (viewer := restriction(snapshot)) and not viewer.all_usage:
            raise SettingsError(f"there is a fault in {subject}; an administrator can see which") from None
        raise
