"""`publish`."""

from pathlib import Path
from typing import Annotated

import typer

from serfboard.cli.audit import record_export
from serfboard.cli.options import ConfigOption, StoreOption, open_store
from serfboard.cli.output import say


def publish(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Gets runs/ and daily_usage/.")],
    pseudonymize: Annotated[
        bool, typer.Option("--pseudonymize", help="Replace the names of people, projects and jobs.")
    ] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Keep the runs and daily usage in a folder as Parquet, by cluster and month. Only what changed is written.

    \b
    serfboard publish /lake/hpc --pseudonymize
    """
    from serfboard.reports import publishing
    from serfboard.words import counted

    snapshot = open_store(store, config).snapshot()
    done = publishing.publish(snapshot, folder, pseudonymize=pseudonymize)
    record_export(snapshot.folder, "publish", to=str(folder), pseudonymize=pseudonymize)
    removed = f", removed {len(done.removed):,}" if done.removed else ""
    say(f"Wrote {counted(len(done.written), 'file')}{removed}; {done.kept:,} unchanged.")
