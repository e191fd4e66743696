"""The options that commands share."""

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from serfboard.store import Store

StoreOption = Annotated[
    Path | None,
    typer.Option("--store", metavar="DIR", help="The store. Also SERFBOARD_STORE; default ~/.local/share/serfboard."),
]
ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="The settings. Also SERFBOARD_CONFIG; default ~/.config/serfboard/serfboard.toml.",
    ),
]
FormatOption = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="FORMAT",
        help="table, csv, excel-csv, xlsx, json or parquet. Default: by the file's ending; a table on a terminal; CSV.",
    ),
]
OutputOption = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write here, replacing the file atomically.")
]
YesOption = Annotated[bool, typer.Option("--yes", help="Do it. Without this, only show what would change.")]
NoCollectOption = Annotated[bool, typer.Option("--no-collect", help="Run none of the scheduler's commands.")]
LoadClusterOption = Annotated[
    str | None,
    typer.Option("--cluster", metavar="NAME", help='Default: the name that the files give, or else "default".'),
]
LoadZoneOption = Annotated[
    str | None, typer.Option("--timezone", metavar="ZONE", help="Of times that state none. Default: the site's.")
]


def open_store(store: Path | None, config: Path | None) -> "Store":
    """The store, with its settings. Models that another version built are brought up to date; no store is made yet."""
    from serfboard.models.writer import refresh_models
    from serfboard.settings import load_settings
    from serfboard.store import Store

    # On import, Polars has a wait go on after Ctrl-C, so that Python would never get to act on it.
    signal.siginterrupt(signal.SIGINT, True)
    refresh_models(opened := Store(load_settings(config, store)), as_writer=False)
    return opened
