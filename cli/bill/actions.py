"""The commands of `bill` that write to the books."""

import sys
import time
from typing import TYPE_CHECKING, Annotated

import typer

from serfboard.access import login_name
from serfboard.cli.bill.messages import say_findings, summary
from serfboard.cli.bill.options import Month, open_month
from serfboard.cli.options import ConfigOption, StoreOption, open_store
from serfboard.cli.output import say
from serfboard.errors import SerfboardError
from serfboard.words import counted

if TYPE_CHECKING:
    from serfboard.queries.billing.statement import Signature, Statement
    from serfboard.reports.caveats import Caveat

Author = Annotated[str | None, typer.Option(metavar="NAME", help="For the books. Default: your login.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why, for the books.")]


def close(
    period: Month,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask, whatever looks wrong.")] = False,
    author: Author = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """List what looks wrong, then freeze the month's statement.

    \b
    serfboard bill close last-month
    """
    from serfboard.reports.billing.closing import close_month

    def review(statement: "Statement", found: list["Caveat"]) -> None:
        say_findings(found)
        if found and not yes and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
            say(summary(statement))
            if not typer.confirm(f"Close {month} all the same?", err=True):
                raise SerfboardError(f"{month} stays open")
        say(f"Writing the files of {counted(len(statement.payers), 'payer')} ...")

    opened, month = open_month(store, config, period)
    say(summary(close_month(opened, month, _signature(author), review)))
    say(f"Get it with: serfboard bill show {month} -o statement.pdf")


def void(
    period: Month, reason: Reason, author: Author = None, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """Open a closed month again. Its statement is kept, and the next closing gets the next number.

    \b
    serfboard bill void 2026-03 --reason "The GPU rate was wrong"
    """
    from serfboard.reports.billing.closing import void_month

    opened, month = open_month(store, config, period)
    statement = void_month(opened, month, _signature(author, reason))
    say(f"Statement {statement.number} is void. Replace it with: serfboard bill close {month}")


def credit(
    period: Annotated[str, typer.Argument(metavar="PERIOD", help="The month whose usage is credited.")],
    payer: Annotated[str, typer.Option(metavar="NAME", help="As on the statement.")],
    amount: Annotated[str, typer.Option(metavar="NUMBER", help="At most the payer's charge for that month.")],
    reason: Reason,
    author: Author = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Take something off a payer's charge. If the month is closed, the next open statement carries it.

    \b
    serfboard bill credit 2026-03 --payer astro --amount 12.50 --reason "Jobs lost to the outage"
    """
    from serfboard.queries.billing.drafts import next_open_month
    from serfboard.reports.billing.closing import grant_credit
    from serfboard.settings.billing import parse_money

    opened, month = open_month(store, config, period)
    carrier = next_open_month(opened.snapshot(), month)
    granted = grant_credit(opened, month, payer, parse_money(amount), _signature(author, reason))
    say(f"Credit {granted.number}: {granted.amount} {granted.currency} for {payer}, on the statement of {carrier}.")


def withdraw(
    number: Annotated[int, typer.Argument(metavar="CREDIT", help="Its number in `bill credits`.")],
    reason: Reason,
    author: Author = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Take back a credit that was a mistake.

    \b
    serfboard bill withdraw 3 --reason "Given twice"
    """
    from serfboard.reports.billing.closing import withdraw_credit

    gone = withdraw_credit(open_store(store, config), number, _signature(author, reason))
    say(f"Credit {number}, of {gone.amount} {gone.currency} for {gone.payer}, is withdrawn.")


def _signature(author: str | None, reason: str = "") -> "Signature":
    from serfboard.queries.billing.statement import Signature

    author = login_name() if author is None else author
    # Bytes that are not UTF-8 reach us as lone surrogates, which no file could hold.
    author, reason = (text.encode(errors="replace").decode().strip() for text in (author, reason))
    return Signature(author, int(time.time()), reason)
