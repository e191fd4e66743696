"""`serve`."""

import html
import os
import socket
import stat
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from serfboard.cli.following import following
from serfboard.cli.loading import given_options, load_and_report, named_targets
from serfboard.cli.options import (
    ConfigOption,
    LoadClusterOption,
    LoadZoneOption,
    NoCollectOption,
    StoreOption,
    open_store,
)
from serfboard.cli.output import say
from serfboard.cli.report import catch_up
from serfboard.errors import StoreError

if TYPE_CHECKING:
    from serfboard.dashboard.web.server import DashboardServer
    from serfboard.ingest.loading.targets import Target
    from serfboard.store import Store

HostOption = Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")]
PortOption = Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")]
PrefixOption = Annotated[
    str | None, typer.Option(metavar="PATH", help="Serve under this path, as in /serfboard/. Default: the settings'.")
]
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
    prefix: PrefixOption = None,
    cluster: LoadClusterOption = None,
    timezone: LoadZoneOption = None,
    as_of: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="When the listings that are there now were taken, if they do not say."),
    ] = None,
    no_browser: NoBrowserOption = False,
    no_collect: NoCollectOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Serve the dashboard, and keep loading what the scheduler logs. With no source given, it looks for one here.

    \b
    serfboard serve
    serfboard serve $SGE_ROOT/default
    serfboard serve --port 8060 --no-browser
    """
    from serfboard.ingest.live.collect import with_sources_here
    from serfboard.ingest.loading.targets import configured_targets

    opened = open_store(store, config)
    if not (paths or opened.settings.source or no_collect or cluster):
        opened = with_sources_here(opened)
        say(
            *(
                f"Found {' and '.join(map(str, filter(None, (one.collect, one.path))))} here."
                for one in opened.settings.source
            )
        )
    given = given_options(opened, cluster, timezone, as_of=as_of)
    targets = [*named_targets(opened, paths or [], given), *configured_targets(opened.settings)]
    run_dashboard(opened, targets, host, port, browser=not no_browser, collect=not no_collect, prefix=prefix)


def run_dashboard(
    store: "Store",
    targets: Sequence["Target"],
    host: str,
    port: int,
    *,
    browser: bool,
    collect: bool = False,
    invented: bool = False,
    prefix: str | None = None,
) -> None:
    from serfboard.dashboard.web.server import make_server
    from serfboard.ingest.live.collect import configured_collections, found_collections
    from serfboard.ingest.live.follow import lasting_targets
    from serfboard.models.writer import refresh_models
    from serfboard.reports.alerts.runner import keep_alerting
    from serfboard.reports.scheduled.runner import keep_running
    from serfboard.store.keys import READ_TOKEN, kept_secret
    from serfboard.store.problems import posted_problems

    def problems() -> list[str]:
        """Those of this process, and of any other that follows into the same store."""
        return list(dict.fromkeys(follower.problems + posted_problems(store.folder)))

    collections = configured_collections(store.settings) if collect else []
    # The port is taken first, so that nobody waits through a long load to learn that it is in use.
    server = make_server(store, host=host, port=port, invented=invented, problems=problems, prefix=prefix)
    with closing(server), ExitStack() as cleanup:
        if (
            targets
            and (summary := load_and_report(store, targets, checking=False)).errors
            and not (summary.files or collections)
        ):
            raise typer.Exit(1)
        refresh_models(store, as_writer=True)
        collections += found_collections(store.create(), targets, collections) if collect else []
        if store.create().settings.auth.mode == "token":
            with suppress(StoreError):  # whoever may only read the store has the link
                kept_secret(store.folder / READ_TOKEN, 0o640)
        # A listing that appears from now on is of its own moment.
        targets = [replace(target, options=replace(target.options, as_of=None)) for target in targets]
        with following(store, targets, collections) as follower:
            # The demo may be given a site's own settings, and must not mail invented figures to its recipients.
            if store.settings.report and not invented:
                logs_read = partial(catch_up, store, lasting_targets(targets))
                follower.run(partial(keep_running, store, follower.stopping, logs_read))
            if store.settings.alert and not invented:
                follower.run(partial(keep_alerting, store, follower.stopping, server.url))
            say("\n".join(_greeting(server, store, host)))
            if browser and store.settings.auth.mode != "proxy":
                _open_browser(server, cleanup)
            server.run()


def _greeting(server: "DashboardServer", store: "Store", host: str) -> Iterator[str]:
    from serfboard.dashboard.web.sign_in import is_loopback
    from serfboard.store.keys import READ_TOKEN

    auth = store.settings.auth
    # A secret that outlives this process must not reach a service's log.
    yield f"Serving on {server.url if auth.token_file else server.link} (stop with Ctrl-C)"
    if auth.mode == "none":
        yield "There is no sign-in: everyone logged in to this machine can look."
    elif auth.mode == "proxy":
        yield "Only requests that come through your web server are answered."
    elif auth.token_file:
        yield f"To sign in, add ?token= and the content of {auth.token_file}."
    else:
        yield "Whoever has this link is an administrator, until the server stops."
    if auth.mode == "token" and os.access(store.folder / READ_TOKEN, os.R_OK):
        yield f"Scripts can read with the token in {store.folder / READ_TOKEN}."
    if not is_loopback(host):
        yield "warning: nothing is encrypted on this port; across a network that others share, use a proxy with TLS."
    elif auth.mode != "proxy":
        there = urlsplit(server.url).netloc
        yield f"From another machine: ssh -L {server.port}:{there} {socket.gethostname()}"
    for path in filter(None, [{"proxy": auth.secret_file, "token": auth.token_file}.get(auth.mode)]):
        if path.stat().st_mode & stat.S_IROTH:
            yield f"warning: everyone on this machine may be able to read the secret; run: chmod o= {path}"


def _open_browser(server: "DashboardServer", cleanup: ExitStack) -> None:
    # With no display, as over ssh, Python would start a text browser in this very terminal.
    if sys.platform != "darwin" and not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}:
        return
    url = server.url
    if server.link != url:
        # Every user can read a browser's command line, so the secret goes by way of a private file.
        page = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="serfboard-")), "open.html")
        page.write_text(f'<meta http-equiv="refresh" content="0; url={html.escape(server.link)}">', encoding="utf-8")
        url = page.as_uri()
    threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
