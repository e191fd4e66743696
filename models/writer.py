"""How every writer commits: its rows, the models that follow from them, and then `serfboard.duckdb`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb

from serfboard.errors import StoreError
from serfboard.models.build import build
from serfboard.models.catalog import CATALOG, publish_catalog
from serfboard.models.recipes import CODE, changed_recipes
from serfboard.store import Store
from serfboard.store.manifest import MANIFEST, read_manifest
from serfboard.store.plausibility import release_due
from serfboard.store.transaction import Transaction

log = logging.getLogger(__name__)


@contextmanager
def committing(store: Store) -> Iterator[Transaction]:
    """If this raises, nothing was committed."""
    with store.transaction() as transaction:
        yield transaction
        transaction.compact()
        build(transaction, store.settings)
    publish(store)


def finish_loading(store: Store) -> None:
    """Also after a load that found nothing new: it makes up for a writer that was killed."""
    with committing(store) as transaction:
        release_due(transaction)
    store.sweep()


def refresh_models(store: Store, *, as_writer: bool) -> None:
    """Builds the models that another version built, so that no reader has to. A writer also heeds other settings, and
    migrates an older format."""
    if store.exists and store.is_ours:
        with suppress(StoreError):  # whatever reads the store next says what is wrong with it
            recipes = changed_recipes(read_manifest(store.folder), store.settings, store.settings.timezone)
            if recipes and (as_writer or (CODE in recipes and not store.is_of_older_format)):
                with committing(store):
                    pass


def publish(store: Store) -> None:
    catalog = store.folder / CATALOG
    try:
        with store.locked():
            if not catalog.exists() or catalog.stat().st_mtime_ns <= (store.folder / MANIFEST).stat().st_mtime_ns:
                publish_catalog(store.folder, store.manifest())
    except (OSError, duckdb.Error, StoreError) as error:
        cause = str(error).partition("\n")[0]
        log.warning("%s: shows older data until the next commit (%s); check the free space", catalog, cause)
