"""Takes damaged parts out of the store, and notes what each source has lost, so that its file is read again."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from serfboard.periods import FOREVER
from serfboard.store.books import write_books
from serfboard.store.checksums import Damage
from serfboard.store.manifest import Counts, Cursor, Source
from serfboard.store.records import resolve_again
from serfboard.store.tables import RECORD_TABLES
from serfboard.store.transaction import Transaction
from serfboard.store.undo import forget_sources

ARCHIVE_LOST = "archive_lost"
_ENDED = " (before a repair)"


def with_losses(sources: dict[int, Source], found: Sequence[Damage]) -> list[Source]:
    """The sources that have lost rows, now or before."""
    sources = dict(sources)
    for part in (damage.part for damage in found if damage.part):
        for number in sources.keys() & part.sources:
            since, until = sources[number].lost.get(part.table, (FOREVER, 0))
            span = [min(since, part.earliest or 0), max(until, part.latest or FOREVER)]
            sources[number] = replace(sources[number], lost=sources[number].lost | {part.table: span})
    return [source for source in sources.values() if source.lost]


def set_aside(transaction: Transaction, found: Sequence[Damage]) -> None:
    """Leaves the books alone. The models are built again in any case, since they may have been made of damaged rows."""
    manifest = transaction.manifest
    for part in manifest.model_parts:
        transaction.retire(part)
    manifest.model_parts, manifest.recipes, transaction.changed = [], {}, True
    found = [damage for damage in found if damage.part in manifest.parts and not damage.is_in_books]
    give_up_parts(transaction, found)
    # Where a run's row is lost, another source's record of it takes its place.
    for table in {damage.part.table for damage in found if damage.part} & {*RECORD_TABLES}:
        for rows in [transaction.scan(part.table, [part]) for part in manifest.parts_of(f"shadowed_{table}")]:
            resolve_again(transaction, table, rows.collect(), refuse=False)


def give_up_parts(transaction: Transaction, found: Sequence[Damage]) -> None:
    for part in (damage.part for damage in found if damage.part):
        transaction.discard(part)
    transaction.built_from = list(transaction.manifest.parts)
    for source in with_losses(transaction.manifest.sources, found):
        is_stream = source.path != "-" and not Path(source.path).is_absolute()
        is_cut = is_stream and (source.lost.keys() & {"inbox", "reader_state"} or source.place != source.path)
        transaction.put_source(_ended(transaction, source) if is_cut else source)


def _ended(transaction: Transaction, source: Source) -> Source:
    """A stream that has lost its place cannot go on, and a forwarder that finds its log gone sends it all again."""
    for part in transaction.manifest.parts_of("inbox"):
        if part.sources == [source.id]:
            transaction.drop(part)
    return replace(source, path=f"{source.path.removesuffix(_ENDED)}{_ENDED}")


def give_up_archives(transaction: Transaction, found: Sequence[Damage], author: str) -> None:
    for damage in found:
        if not damage.part:
            write_books(transaction, ARCHIVE_LOST, damage.path.stem, author, {})


def start_over(transaction: Transaction, source: Source) -> Source:
    """Empties a source that is to be read again. It keeps its number, and the times at which a follower saw it grow."""
    clocks = transaction.rows_from("cycle_clocks", source.id)
    forget_sources(transaction, [source.id], refuse=False)
    transaction.append("cycle_clocks", clocks)
    unread = replace(source, settled=Cursor(), seen=Cursor(), settled_counts=Counts(), counts=Counts())
    transaction.put_source(unread := replace(unread, lost={}, joined=False))
    return unread
