"""`cluster` and `forget`: the commands that undo a mistake."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from serfboard.cli.options import ConfigOption, FormatOption, OutputOption, StoreOption, YesOption, open_store
from serfboard.cli.output import emit, say
from serfboard.errors import SerfboardError, UsageError, unknown_name
from serfboard.words import counted

if TYPE_CHECKING:
    from serfboard.store import Snapshot
    from serfboard.store.manifest import Source

cluster = typer.Typer(
    no_args_is_help=True,
    help="""List or rename the clusters in the store.

    \b
    serfboard cluster list
    serfboard cluster rename default alpha
    """,
)


@cluster.command("list")
def list_clusters(
    format: FormatOption = None, output: OutputOption = None, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """List the clusters, with how much is known of each.

    \b
    serfboard cluster list
    """
    from serfboard.queries.selection import Selection
    from serfboard.queries.views import VIEWS

    coverage = VIEWS["coverage"].frame(open_store(store, config).snapshot(), Selection())
    emit([coverage.select("cluster", "first", "last", "runs", "cycles", "hosts", "sources")], format, output)


@cluster.command()
def rename(old: str, new: str, yes: YesOption = False, store: StoreOption = None, config: ConfigOption = None) -> None:
    """Rename a cluster. If NEW exists the two become one, and a run that is in both counts once.

    \b
    serfboard cluster rename default alpha
    serfboard cluster rename default alpha --yes
    """
    from serfboard.store.undo import rename_cluster

    opened = open_store(store, config)
    snapshot = opened.snapshot()
    sources = _of_cluster(snapshot, old)
    if new == old or not new.strip():
        raise UsageError("give a new name that is not empty and differs from the old one")
    action = f'{"merge" if new in snapshot.clusters else "rename"} "{old}" ({_size(sources)}) to "{new}"'
    if not yes:
        say(f"This would {action}. Closed statements stay. Add --yes to do it.")
        return
    from serfboard.models.writer import committing

    with committing(opened) as transaction:
        rename_cluster(transaction, old, new)
    say(f"Done: {action}.")


def forget(
    cluster: Annotated[str | None, typer.Option(metavar="NAME", help="All of this cluster.")] = None,
    source: Annotated[str | None, typer.Option(metavar="PATH", help="All from this file, or from this folder.")] = None,
    yes: YesOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Remove what was loaded from a cluster or a path. The logs themselves, and closed statements, stay.

    \b
    serfboard forget --source /tmp/accounting.old
    serfboard forget --cluster test --yes
    """
    from serfboard.store.undo import forget_sources

    if (cluster is None) == (source is None):
        raise UsageError("give either --cluster NAME or --source PATH")
    opened = open_store(store, config)
    snapshot = opened.snapshot()
    sources = _of_cluster(snapshot, cluster) if cluster is not None else _at_path(snapshot, source or "")
    for chosen in sources[:20]:
        say(f"{chosen.path}: {counted(chosen.counts.lines, 'line')}, cluster {chosen.cluster}")
    if not yes:
        say(f"This would forget {_size(sources)}. Closed statements stay. Add --yes to do it.")
        return
    from serfboard.models.writer import committing

    with committing(opened) as transaction:
        forget_sources(transaction, [chosen.id for chosen in sources if chosen.id in transaction.manifest.sources])
    say(f"Forgot {_size(sources)}. The store now has {counted(opened.snapshot().rows('runs'), 'run')}.")


def _of_cluster(snapshot: "Snapshot", name: str) -> list["Source"]:
    if name not in snapshot.clusters:
        raise SerfboardError(unknown_name("cluster", name, snapshot.clusters))
    return [source for source in snapshot.manifest.sources.values() if source.cluster == name]


def _at_path(snapshot: "Snapshot", path: str) -> list["Source"]:
    place = os.path.realpath(path)
    sources = [
        source
        for source in snapshot.manifest.sources.values()
        if source.path == path
        or (path and Path(source.path).is_absolute() and Path(os.path.realpath(source.path)).is_relative_to(place))
    ]
    if not sources:
        raise SerfboardError(f"{path}: nothing was loaded from there; `serfboard export sources` lists the sources")
    return sources


def _size(sources: list["Source"]) -> str:
    return f"{counted(len(sources), 'source')}, {counted(sum(source.counts.lines for source in sources), 'line')}"
