"""`init` and `backup`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from serfboard.cli.options import ConfigOption, StoreOption, open_store
from serfboard.cli.output import say
from serfboard.errors import SerfboardError
from serfboard.files import write_to_folder


def init(
    force: Annotated[bool, typer.Option("--force", help="Replace the file if there is one.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Write a commented serfboard.toml. It is filled in for the scheduler that this machine has.

    \b
    serfboard init
    serfboard init --config /etc/serfboard.toml --store /var/lib/serfboard
    """
    from serfboard.ingest.live.collect import sources_here
    from serfboard.settings import Settings, settings_file
    from serfboard.settings.template import settings_text

    path = settings_file(config)
    if path.exists() and not force:
        raise SerfboardError(f"{path}: exists already; edit it, or replace it with --force")
    defaults = Settings()
    folder = Path(store or os.environ.get("SERFBOARD_STORE") or defaults.store).absolute()
    sources = [source for found in sources_here().values() for source in found]
    write_to_folder(path.parent, {path.name: settings_text(folder, defaults.timezone.key, sources).encode()})
    found = "Check it with `serfboard doctor`" if sources else "No scheduler was found here: fill in its [[source]]"
    say(f"Wrote {path}. {found}, then run `serfboard serve`.")


def backup(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new or empty folder.")],
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Copy the store while it is in use. The copy is a store as of one commit: to restore, put it in place.

    \b
    serfboard backup /backup/serfboard-$(date +%F)
    """
    from serfboard.models.writer import publish
    from serfboard.store import Store
    from serfboard.store.upkeep import back_up

    opened = open_store(store, config)
    size = back_up(opened, folder)
    publish(Store.at(folder))
    say(f"Copied {opened.folder} to {folder}: {size / 1e6:,.1f} MB.")
    if opened.is_of_older_format:
        say("warning: the copy is migrated. To be able to go back, make a backup with the old version too")
