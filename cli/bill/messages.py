"""What the commands of `bill` say of a statement."""

from typing import TYPE_CHECKING

from serfboard.cli.output import say
from serfboard.words import counted

if TYPE_CHECKING:
    from serfboard.queries.billing.statement import Statement
    from serfboard.reports.caveats import Caveat


def say_findings(found: list["Caveat"]) -> None:
    for caveat in found:
        say(f"Check: {caveat.text}")


def summary(statement: "Statement") -> str:
    figures = f"{statement.total_text} for {counted(len(statement.payers), 'payer')}. Digest {statement.digest}"
    if statement.voided:
        return f"Statement {statement.number} is VOID ({statement.voided.author}: {statement.voided.reason})."
    if statement.closed:
        return f"Statement {statement.number}, closed by {statement.closed.author}: {figures}."
    return f"Draft for {statement.month}: {figures}."
