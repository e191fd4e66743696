"""The arguments that the commands of `bill` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from serfboard.cli.options import open_store

if TYPE_CHECKING:
    from serfboard.store import Store

Month = Annotated[str, typer.Argument(metavar="PERIOD", help="A month: 2026-03, or last-month.")]
Payer = Annotated[str | None, typer.Option(metavar="NAME", help="Only this payer.")]


def open_month(store: Path | None, config: Path | None, period: str) -> tuple["Store", str]:
    from serfboard.queries.billing.terms import month_named

    opened = open_store(store, config)
    return opened, month_named(opened.settings, period)
