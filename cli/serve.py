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
    run_dashboard(opened, targets, host, port, browser=not no_browser)


def run_dashboard(
    store: "Store", targets: Sequence["Target"], host: str, port: int, *, browser: bool, invented: bool = False
) -> None:
    from serfboard.dashboard.server import make_server
    from serfboard.ingest.follow import Follower
    from serfboard.reports.scheduled.runner import keep_running

    follower = Follower(store, targets)
    # The port is taken first, so that nobody waits through a long load to learn that it is in use.
    server = make_server(store, host=host, port=port, invented=invented, problems=lambda: follower.problems)
    stop = threading.Event()
    with closing(server):
        if targets and (summary := load_and_report(store, targets)).errors and not summary.files:
            raise typer.Exit(1)
        store.create()
        if targets:
            threading.Thread(target=follower.run, args=(stop,), name="follower", daemon=True).start()
        # The demo may be given a site's own settings, and must not mail invented figures to its recipients.
        if store.settings.report and not invented:
            arguments = (store, stop, partial(catch_up, store, targets))
            threading.Thread(target=keep_running, args=arguments, name="reports", daemon=True).start()
        say(f"Serving on {server.url} (stop with Ctrl-C)")
        if browser:
            _open_browser(server.url)
        try:
            server.run()
        finally:
            stop.set()


def _open_browser(url: str) -> None:
    # With no display, as over ssh, Python would start a text browser in this very terminal.
    if sys.platform == "darwin" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}:
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
