"""How every writer commits: its rows, the models that follow from them, and then `serfboard.duckdb`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from serfboard.errors import StoreError
from serfboard.store import Store
from serfboard.store.catalog import CATALOG, publish_catalog
from serfboard.store.manifest import MANIFEST
from serfboard.store.plausibility import release_due
from serfboard.store.transaction import Transaction

log = logging.getLogger(__name__)


@contextmanager
def committing(store: Store) -> Iterator[Transaction]:
    """If this raises, nothing was committed."""
    with store.transaction() as transaction:
        yield transaction
        transaction.compact()
    _publish(store)


def finish_loading(store: Store) -> None:
    """Also after a load that found nothing new: it makes up for a writer that was killed."""
    with committing(store) as transaction:
        release_due(transaction)
    store.sweep()


def _publish(store: Store) -> None:
    catalog = store.folder / CATALOG
    try:
        with store.locked():
            if not catalog.exists() or catalog.stat().st_mtime_ns <= (store.folder / MANIFEST).stat().st_mtime_ns:
                publish_catalog(store.folder, store.manifest())
    except (OSError, duckdb.Error, StoreError) as error:
        cause = str(error).partition("\n")[0]
        log.warning("%s: shows older data until the next commit (%s); check the free space", catalog, cause)
