"""`serve`."""

import os
import sys
import threading
import webbrowser
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from serfboard.cli.following import following
from serfboard.cli.ingest import load_and_report, named_targets
from serfboard.cli.options import ConfigOption, LoadClusterOption, LoadZoneOption, StoreOption, open_store
from serfboard.cli.output import say
from serfboard.cli.report import catch_up

if TYPE_CHECKING:
    from serfboard.ingest.load import Target
    from serfboard.store import Store

HostOption = Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")]
PortOption = Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")]
NoBrowserOption = Annotated[bool, typer.Option("--no-browser", help="Do not open a browser.")]


def serve(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...", help="Files or folders to follow, beside the configured ones.", readable=False
        ),
    ] = None,
    host: HostOption = "127.0.0.1",
    port: PortOption = 8050,
    cluster: LoadClusterOption = None,
    timezone: LoadZoneOption = None,
    no_browser: NoBrowserOption = False,
    no_collect: Annotated[bool, typer.Option("--no-collect", help="Run none of the scheduler's commands.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Serve the dashboard, and keep loading what the scheduler logs.

    \b
    serfboard serve $SGE_ROOT/default
    serfboard serve --port 8060 --no-browser
    """
    from serfboard.ingest.load import configured_targets

    opened = open_store(store, config)
    targets = [*named_targets(opened, paths or [], cluster, timezone), *configured_targets(opened.settings)]
    run_dashboard(opened, targets, host, port, browser=not no_browser, collect=not no_collect)


def run_dashboard(
    store: "Store",
    targets: Sequence["Target"],
    host: str,
    port: int,
    *,
    browser: bool,
    collect: bool = False,
    invented: bool = False,
) -> None:
    from serfboard.dashboard.server import make_server
    from serfboard.ingest.collect import configured_collections, found_collections
    from serfboard.ingest.follow import lasting_targets
    from serfboard.reports.scheduled.runner import keep_running
    from serfboard.store.problems import posted_problems

    def problems() -> list[str]:
        """Those of this process, and of any other that follows into the same store."""
        return list(dict.fromkeys(follower.problems + posted_problems(store.folder)))

    collections = configured_collections(store.settings) if collect else []
    # The port is taken first, so that nobody waits through a long load to learn that it is in use.
    with closing(make_server(store, host=host, port=port, invented=invented, problems=problems)) as server:
        if targets and (summary := load_and_report(store, targets)).errors and not summary.files:
            raise typer.Exit(1)
        collections += found_collections(store.create(), targets, collections) if collect else []
        with following(store.create(), targets, collections) as follower:
            # The demo may be given a site's own settings, and must not mail invented figures to its recipients.
            if store.settings.report and not invented:
                arguments = (store, follower.stopping, partial(catch_up, store, lasting_targets(targets)))
                threading.Thread(target=keep_running, args=arguments, name="reports", daemon=True).start()
            say(f"Serving on {server.url} (stop with Ctrl-C)")
            if browser:
                _open_browser(server.url)
            server.run()


def _open_browser(url: str) -> None:
    # With no display, as over ssh, Python would start a text browser in this very terminal.
    if sys.platform == "darwin" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}:
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
