"""`cluster` and `forget`: the commands that undo a mistake."""

from typing import TYPE_CHECKING, Annotated

import typer

from serfboard.cli.options import ConfigOption, FormatOption, OutputOption, StoreOption, YesOption, open_store
from serfboard.cli.output import emit, say
from serfboard.cli.repair import plan_repair, read_again
from serfboard.errors import SerfboardError, UsageError, unknown_name
from serfboard.words import counted, listing

if TYPE_CHECKING:
    from serfboard.store.manifest import Manifest, Source
    from serfboard.store.transaction import Transaction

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
    sources = _of_cluster(snapshot.manifest, old)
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
    replaced: Annotated[
        bool, typer.Option("--replaced", help="Only the earlier versions of files that were edited.")
    ] = False,
    yes: YesOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Remove what was loaded from a cluster or a path. The logs themselves, and closed statements, stay.

    \b
    serfboard forget --source /tmp/accounting.old
    serfboard forget --cluster test --yes
    """
    from serfboard.ingest.loading.forgetting import plan_forgetting
    from serfboard.ingest.loading.rereading import holders
    from serfboard.store.checksums import damaged_parts
    from serfboard.store.repair import set_aside, with_losses

    if (cluster is None) == (source is None):
        raise UsageError("give either --cluster NAME or --source PATH")
    opened = open_store(store, config)
    manifest = opened.manifest()
    sources = _of_cluster(manifest, cluster) if cluster is not None else _at_path(manifest, source or "")
    sources = [chosen for chosen in sources if chosen.replaced_by or not replaced]
    plan = plan_forgetting(manifest, sources, None if replaced else source)
    held = holders(sources[:20])
    for chosen in sources[:20]:
        last_copy = "" if chosen.id in held else "; no file here holds them any more"
        say(f"{chosen.path}: {counted(chosen.counts.lines, 'line')}, cluster {chosen.cluster}{last_copy}")
    if kept := [*(one.path for one in plan.staying), *(str(path) for _, path in plan.reading)]:
        say(f"What was also loaded from {listing([*dict.fromkeys(kept)])} stays.")
    found = [one for one in damaged_parts(opened.folder, manifest.all_parts) if not one.is_in_books]
    hurt = [one for one in with_losses(manifest.sources, found) if one.id not in plan.going]
    reading = [*plan.reading, *(plan_repair(found, hurt) if found else ())]
    if not yes:
        say(f"This would forget {_size(sources)}. Closed statements stay. Add --yes to do it.")
        return

    def change(transaction: "Transaction") -> None:
        if found:
            set_aside(transaction, found)
        plan.carry_out(transaction)

    read_again(opened, reading, change)
    say(f"Forgot {_size(sources)}. The store now has {counted(opened.snapshot().rows('runs'), 'run')}.")


def _of_cluster(manifest: "Manifest", name: str) -> list["Source"]:
    if not (sources := [source for source in manifest.sources.values() if source.cluster == name]):
        raise SerfboardError(unknown_name("cluster", name, sorted({one.cluster for one in manifest.sources.values()})))
    return sources


def _at_path(manifest: "Manifest", path: str) -> list["Source"]:
    from serfboard.ingest.loading.forgetting import lies_in

    sources = [one for one in manifest.sources.values() if any(lies_in(path, name) for name in (one.path, *one.copies))]
    if not sources:
        raise SerfboardError(f"{path}: nothing was loaded from there; `serfboard export sources` lists the sources")
    return sources


def _size(sources: list["Source"]) -> str:
    return f"{counted(len(sources), 'source')}, {counted(sum(source.counts.lines for source in sources), 'line')}"
