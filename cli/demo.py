"""`demo`."""

import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer

from serfboard.cli.loading import load_and_report
from serfboard.cli.options import open_store
from serfboard.cli.output import say
from serfboard.cli.serve import HostOption, NoBrowserOption, PortOption, run_dashboard
from serfboard.errors import UsageError
from serfboard.files import make_folder

if TYPE_CHECKING:
    from serfboard.store import Store

_MARK = "invented-cell"


def demo(
    host: HostOption = "127.0.0.1",
    port: PortOption = 8050,
    seed: Annotated[int, typer.Option(help="Another number makes up another history.")] = 1,
    no_browser: NoBrowserOption = False,
    store: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Keep the demo in this folder, new or the demo's own. Default: a temporary one."
        ),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Settings to use in place of the demo's, but for their store.")
    ] = None,
) -> None:
    """Try it on an invented cluster. Your own store is not touched.

    \b
    serfboard demo
    serfboard demo --store /tmp/demo --port 8060 --no-browser
    """
    from serfboard.cli.demo_books import keep_books, write_settings
    from serfboard.dashboard.web.server import make_server
    from serfboard.demo.cell import write_cell
    from serfboard.ingest.loading.targets import Target
    from serfboard.ingest.options import Options

    with tempfile.TemporaryDirectory(prefix="serfboard-demo-") as temporary:
        folder = store or Path(temporary)
        cell, settings, now = folder / _MARK, folder / "serfboard.toml", int(time.time())
        if not cell.exists() and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UsageError(f"{folder}: is in use, and invented jobs must not mix with real ones; name a new folder")
        # Nobody should wait through the simulation to learn that the port is in use.
        make_server(_open(folder, config), host=host, port=port).close()
        known = settings.exists()  # they are written last, so an interrupted simulation starts again
        if not known:
            make_folder(cell)
            say("Making up three months on a cluster of 30 hosts ...")
            write_cell(cell, now=now, seed=seed)
            write_settings(folder, now)
        opened = _open(folder, config or settings)
        load_and_report(opened, [Target(cell, Options(timezone=ZoneInfo("UTC")))])
        if not known and not config:
            say("Closing two months and making a report ...")
            keep_books(opened, now)
        run_dashboard(opened, [], host, port, browser=not no_browser, invented=True)


def _open(folder: Path, config: Path | None) -> "Store":
    """Invented figures need no sign-in, unless the settings ask for one."""
    from serfboard.settings.access import AuthSettings
    from serfboard.store import Store

    settings = (open_store(folder, config) if config else Store.at(folder)).settings
    auth = settings.auth if settings.auth.model_fields_set else AuthSettings(mode="none")
    return Store(settings.model_copy(update={"auth": auth}))
