"""From the wallclock that `qacct` prints for a month to the core-hours on its statement."""

import polars as pl

from serfboard.periods import HOUR
from serfboard.queries.billing.drafts import require_billed
from serfboard.queries.billing.pricing import Pricing
from serfboard.queries.parallel import meanwhile
from serfboard.queries.selection import Selection
from serfboard.queries.usage.charges import qacct_differences
from serfboard.queries.usage.qacct import qacct
from serfboard.queries.usage.usage import clusters_with_data
from serfboard.store import Snapshot

_STEPS = {
    "qacct": "WALLCLOCK in qacct: all records that start in the month",
    "task_records": "Records of parallel tasks, which repeat their job's time",
    "slots": "Slots beyond the first, which qacct does not multiply by",
    "after_end": "What these jobs used after the month's end",
    "before_start": "What jobs from earlier months used in this one",
    "other_schedulers": "Jobs of other schedulers",
    "usage": "Core time used in the month",
    "not_charged": "Outcomes that are not charged",
    "not_priced": "Cores have no rate; other resources are charged",
    "since_closing": "Changes since the closing, which later statements adjust",
    "statement": "Core time on the statement",
}
TOTALS = ("qacct", "usage", "statement")
_OF_THE_LOGS = ("usage", "not_charged", "not_priced")


def bridge(snapshot: Snapshot, month: str) -> pl.DataFrame:
    """The rows named in `TOTALS` are figures, and those between them the differences.

    Where no Grid Engine record touches the month, there is no `qacct` to start from, and the first row is the usage.
    """
    require_billed(snapshot, month)
    pricing = Pricing(snapshot, [month])
    terms, usage = pricing.terms[month], pricing.usage(month)
    used = usage["core_hour"].sum()
    charged = pricing.usage(month, charged=True)["core_hour"].sum()
    with meanwhile(lambda: qacct(snapshot, Selection(period=terms.period))) as plain:
        differences = qacct_differences(snapshot, terms.period)
    from_qacct = {"qacct": plain.result()["wallclock"].item() or 0, **differences}
    seconds = {
        **(from_qacct if any(amount for step, amount in from_qacct.items() if step != "other_schedulers") else {}),
        "usage": float(used),
        "not_charged": float(charged) - float(used),
        "statement": float(charged),
    }
    if "core_hour" not in terms.resources:
        seconds |= {"not_priced": -float(charged), "statement": 0}
    elif closed := pricing.ledger.closed.get(month):
        lines = [line for line in closed.lines if (line.kind, line.resource) == ("usage", "core_hour")]
        seconds["statement"] = float(sum(line.seconds or 0 for line in lines))
        seconds["since_closing"] = seconds["statement"] - float(charged)
    unknown = () if clusters_with_data(snapshot, Selection(period=terms.period)) else _OF_THE_LOGS
    # Adding 0.0 turns −0.0 into 0.0.
    rows = [
        (step, text, *(None if step in unknown else round(seconds[step] / unit, 6) + 0.0 for unit in (1, HOUR)))
        for step, text in _STEPS.items()
        if step in seconds
    ]
    schema = {"step": pl.String(), "description": pl.String(), "seconds": pl.Float64(), "hours": pl.Float64()}
    return pl.DataFrame(rows, schema=schema, orient="row")
