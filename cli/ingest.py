"""`ingest`."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from serfboard.cli.following import following
from serfboard.cli.loading import filled_in, given_options, load_and_report, named_targets, totals
from serfboard.cli.options import ConfigOption, LoadClusterOption, LoadZoneOption, StoreOption, open_store
from serfboard.cli.output import say
from serfboard.errors import UsageError

if TYPE_CHECKING:
    from serfboard.ingest.live.collect import Collection
    from serfboard.ingest.loading.targets import Summary, Target
    from serfboard.store import Store

REJECTED_UNDER_STRICT = 3


def ingest(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...", help="Files, folders or -. Default: the configured sources.", readable=False
        ),
    ] = None,
    cluster: LoadClusterOption = None,
    format: Annotated[str | None, typer.Option(metavar="NAME", help="Default: recognized by content.")] = None,
    timezone: LoadZoneOption = None,
    as_of: Annotated[str | None, typer.Option(metavar="TIME", help="When listings that do not say were taken.")] = None,
    follow: Annotated[bool, typer.Option("--follow", help="Keep loading what is added.")] = False,
    reload: Annotated[bool, typer.Option("--reload", help="Read the files again from their start.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 3 if the files have rejected lines.")] = False,
    to: Annotated[str | None, typer.Option(metavar="URL", help="Send to this dashboard instead of a store.")] = None,
    token_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For --to. Default: token_file under [ingest] in the settings.")
    ] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Load a scheduler's logs and listings. What was loaded before is not loaded twice.

    \b
    serfboard ingest $SGE_ROOT/default
    serfboard ingest --cluster alpha accounting.0.gz accounting
    qhost -xml -q | serfboard ingest -
    serfboard ingest --follow --to http://127.0.0.1:8050 --token-file ingest.token $SGE_ROOT/default
    """
    from serfboard.ingest.live.collect import configured_collections
    from serfboard.ingest.loading.targets import configured_targets
    from serfboard.store.problems import post_problems

    if reload and follow:
        raise UsageError("--reload is done once; run it first, and then --follow")
    opened = open_store(store, config)
    given = replace(given_options(opened, cluster, timezone, format, as_of), reload=reload or None)
    targets = named_targets(opened, paths, given) if paths else filled_in(configured_targets(opened.settings), given)
    collections = [] if paths else configured_collections(opened.settings)
    if not (targets or collections):
        raise UsageError(
            "nothing to load; name a path, as in `serfboard ingest $SGE_ROOT/default`, or add a [[source]]"
        )
    if to:
        summary = _forward(opened, to, token_file, targets, collections, follow=follow)
    elif follow:
        summary = _follow(opened, targets, collections)
    else:
        summary = load_and_report(opened, targets, collections)
        if not paths:
            post_problems(opened.folder, [str(error) for error in summary.errors], lasting=True)
    if summary.errors:
        raise typer.Exit(1)
    if strict and summary.counts.rejected:
        raise typer.Exit(REJECTED_UNDER_STRICT)


def _follow(store: "Store", targets: Sequence["Target"], collections: Sequence["Collection"]) -> "Summary":
    from serfboard.ingest.live.pipes import load_as_it_comes
    from serfboard.ingest.loading.targets import Summary

    if any(target.is_stream for target in targets):
        if len(targets) > 1:
            raise UsageError("--follow takes either one pipe, or files and folders")
        summary = Summary([load_as_it_comes(store, targets[0])])
        say(totals(summary))
        return summary
    summary = load_and_report(store, targets)
    if summary.errors and not summary.files:
        return summary
    with following(store.create(), targets, collections) as follower:
        say("Following; stop with Ctrl-C.")
        follower.stopping.wait()
    return summary


def _forward(
    store: "Store",
    url: str,
    token_file: Path | None,
    targets: Sequence["Target"],
    collections: Sequence["Collection"],
    *,
    follow: bool,
) -> "Summary":
    from serfboard.ingest.live.follow import Follower, lasting_targets
    from serfboard.ingest.live.watch import Watch
    from serfboard.ingest.loading.targets import Summary
    from serfboard.ingest.remote.client import Remote, read_token
    from serfboard.ingest.remote.forward import RemoteDestination, forward

    if not (token_file := token_file or store.settings.ingest.token_file):
        raise UsageError("--to needs the dashboard's ingest token; give --token-file FILE")
    remote, calendar = Remote(url, read_token(token_file)), store.settings.calendar
    polls = [(partial(one.run, RemoteDestination(remote)), one.every) for one in collections]
    if not follow:
        summary = sum((poll() for poll, _ in polls), forward(remote, calendar, targets))
        for line in (*([totals(summary)] if summary.files else []), *(f"serfboard: {e}" for e in summary.errors)):
            say(line)
        return summary
    with closing(Follower()) as follower:
        follower.add(partial(forward, remote, calendar, lasting_targets(targets), Watch(), follower.end_if_stopping))
        for poll, seconds in polls:
            follower.add(partial(poll, follower.end_if_stopping), seconds)
        say(f"Following, and sending to {remote.url}; stop with Ctrl-C.")
        follower.stopping.wait()
    return Summary()
