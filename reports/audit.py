"""The audit log as one table: exports from its own file, and closings and credits from the books."""

import polars as pl

from serfboard.errors import ForbiddenError
from serfboard.queries.billing.ledger import read_ledger
from serfboard.queries.billing.statement import Signature
from serfboard.store import Snapshot
from serfboard.store.audit import read_audit

_SCHEMA = {"time": pl.Int64(), **dict.fromkeys(("user", "action", "subject", "detail"), pl.String())}


def audit_log(snapshot: Snapshot) -> pl.DataFrame:
    """Oldest first."""
    if snapshot.visibility:
        raise ForbiddenError("the audit log is for administrators")
    ledger = read_ledger(snapshot)
    acts: list[tuple[Signature | None, str, str, str]] = []
    for statement in ledger.statements:
        acts += [(statement.closed, "closing", statement.number, statement.total_text)]
        acts += [(statement.voided, "voiding", statement.number, statement.total_text)]
    for credit in ledger.credits:
        what = f"credit {credit.number}, {credit.amount} {credit.currency} for {credit.payer}"
        acts += [(credit.granted, "credit", credit.month, what), (credit.withdrawn, "withdrawal", credit.month, what)]
    rows = [
        (signed.time, signed.author, action, subject, f"{what}: {signed.reason}" if signed.reason else what)
        for signed, action, subject, what in acts
        if signed
    ]
    exports = pl.DataFrame(list(read_audit(snapshot.folder)), schema=_SCHEMA)
    both = pl.concat([pl.DataFrame(rows, schema=_SCHEMA, orient="row"), exports]).sort("time", maintain_order=True)
    return both.with_columns(pl.from_epoch("time").dt.replace_time_zone("UTC"))
