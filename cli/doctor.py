"""`doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from serfboard.cli.loading import named_targets
from serfboard.cli.options import ConfigOption, NoCollectOption, StoreOption, open_store
from serfboard.cli.output import printable
from serfboard.words import counted


def doctor(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Logs to look at, beside the configured ones.", readable=False),
    ] = None,
    no_collect: NoCollectOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Check the settings, the store, the sources and the scheduler. Each finding says how to mend it.

    Changes nothing. Exits with 1 if there is an error; warnings alone give 0.

    \b
    serfboard doctor $SGE_ROOT/default
    """
    from serfboard.cli.checkup import examine
    from serfboard.ingest.loading.targets import configured_targets
    from serfboard.ingest.options import Options

    opened = open_store(store, config)
    targets = [*named_targets(opened, paths or [], Options()), *configured_targets(opened.settings)]
    levels = []
    for finding in examine(opened, targets, collect=not no_collect):
        levels.append(finding.level)
        print(printable(f"{finding.level:8} {finding.text}" + (f"\n{'':8} {finding.cure}" if finding.cure else "")))
    print(f"{counted(levels.count('error'), 'error')}, {counted(levels.count('warning'), 'warning')}.")
    if "error" in levels:
        raise typer.Exit(1)
