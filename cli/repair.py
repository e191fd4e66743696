"""`repair`, and the reading again that `forget` shares with it."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from serfboard.access import login_name
from serfboard.cli.loading import named_targets
from serfboard.cli.options import ConfigOption, StoreOption, YesOption, open_store
from serfboard.cli.output import say
from serfboard.periods import FOREVER, iso
from serfboard.words import counted, listing

if TYPE_CHECKING:
    from serfboard.store import Store
    from serfboard.store.checksums import Damage
    from serfboard.store.manifest import Source
    from serfboard.store.transaction import Transaction

Reading = list[tuple["Source", Path]]


def repair(
    without_archives: Annotated[
        bool, typer.Option("--without-archives", help="Go on without the statements' and reports' files that are lost.")
    ] = False,
    yes: YesOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Mend a damaged store: read again what the sources still hold, and say what they do not.

    \b
    serfboard repair
    serfboard repair --yes
    """
    from serfboard.store import Store
    from serfboard.store.checksums import refuse_damage
    from serfboard.store.migration import unreadable_parts
    from serfboard.store.repair import give_up_archives, set_aside, with_losses
    from serfboard.store.upkeep import damage

    opened = open_store(store, config)
    unreadable = unreadable_parts(opened.folder)
    refuse_damage(one for one in unreadable if one.is_in_books)
    opened = Store(opened.settings, without=unreadable)
    found = unreadable + damage(opened)
    hurt = with_losses(opened.manifest().sources, found)
    if not (found or hurt):
        say(f"The store {opened.folder} is whole.")
        return
    gives_up = without_archives and not any(one.is_in_books for one in found)
    beyond = [one for one in found if one.is_in_books or not (one.part or gives_up)]
    reading = plan_repair([one for one in found if one not in beyond], hurt)

    def mend(transaction: "Transaction") -> None:
        set_aside(transaction, found)
        give_up_archives(transaction, found if gives_up else [], login_name())

    if not yes:
        say("Nothing was changed. Add --yes to do it.")
    elif len(beyond) < len(found) or reading:
        read_again(opened, reading, mend)
        lacking = sum(bool(source.lost) for source in opened.manifest().sources.values())
        say(
            f"Repaired, but for what is lost of {counted(lacking, 'source')}."
            if lacking
            else "Repaired; no row is lost."
        )
    say(*(f"serfboard: {one}. {one.cure}" for one in beyond))
    if beyond:
        raise typer.Exit(1)


def plan_repair(found: Sequence["Damage"], hurt: Sequence["Source"]) -> Reading:
    """Says what can be read again, and what cannot."""
    from serfboard.ingest.loading.rereading import holders

    files = holders(hurt)
    say(*(f"{one}; it held {counted(one.part.rows, 'row')}." if one.part else f"{one}." for one in found))
    if files:
        say(f"To be read again: {listing([*dict.fromkeys(map(str, files.values()))], 20)}.")
    reading = [(source, files[source.id]) for source in hurt if source.id in files]
    for source in (source for source in hurt if source.id not in files):
        changed = Path(source.path).is_absolute() and Path(source.path).is_file()
        cause = "has changed since" if changed else "is in no file here"
        rest = ", except for what it holds now" if changed else ""
        say(f"Lost: {source.path} {cause}, so its {' and its '.join(_losses(source))} are gone{rest}.")
        reading += [(source, Path(source.path))] if changed else []
    if len(files) < len(hurt):
        say("To lose nothing, first copy the damaged files from a backup. A log can also be loaded later.")
    return reading


def _losses(source: "Source") -> Iterator[str]:
    for table, (since, until) in source.lost.items():
        yield f"rows of {table} in that part" + (f" (from {iso(since)} to {iso(until)})" if until < FOREVER else "")


def read_again(store: "Store", reading: Reading, first: Callable[["Transaction"], None]) -> None:
    """Makes a change, and in the same transaction loads these files as their sources were loaded."""
    from zoneinfo import ZoneInfo

    from serfboard.ingest.loading.targets import load
    from serfboard.ingest.options import Options

    targets = []
    for source, path in reading:
        zone = ZoneInfo(source.timezone) if source.timezone else None
        targets += named_targets(store, [path], Options(source.cluster, source.format, zone, source.as_of))
    say(*(f"warning: not read again: {error}" for error in load(store, targets, first=first).errors))
