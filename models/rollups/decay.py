"""Each day's usage as it stands at that day's end, under the decay that each cluster's fair share has now."""

import polars as pl

from serfboard.models.model import Inputs
from serfboard.models.rollups.share_policies import CONFIGURATION, policy_for
from serfboard.models.rollups.sums import in_pieces
from serfboard.models.rollups.terms import RUNNING
from serfboard.periods import DAY, FOREVER

AMOUNTS = {
    "core": "cores * elapsed",
    "wall": "elapsed",
    "cpu": "cpu_seconds",
    "memory": "memory_gb_seconds",
    "requested_memory": "memory_bytes / 2 ** 30 * elapsed",
    "io": "io_gb",
    # Slurm's: the weighted sum of what a run was given, times the usage factor of its quality of service.
    "billing": """
        coalesce(billing, cores) * elapsed * coalesce((
            SELECT factor FROM derived.usage_factors f WHERE f.cluster = r.cluster AND f.qos = r.qos
        ), 1)
    """,
}
"""What fair share can charge, over runs `r`."""
_MEASURED = ("cpu", "memory", "io")
_SCHEDULERS = """
    SELECT cluster, arg_max(scheduler, (last, scheduler)) FILTER (kind = 'tree')
    FROM derived.share_sources LEFT JOIN derived.log_summary USING (cluster, source) GROUP BY cluster
"""


def charges(inputs: Inputs) -> pl.DataFrame:
    found = []
    for cluster, scheduler in inputs.query(_SCHEDULERS).rows():
        rows = inputs.query(CONFIGURATION, asked=pl.DataFrame({"cluster": [cluster], "moment": [FOREVER]})).rows()
        policy = policy_for(scheduler, {row[:3]: row[3] for row in rows}, inputs.settings.fairshare)
        if policy.steps is None:
            found += [(cluster, charge.measure, charge.rate) for charge in policy.charges if charge.measure in AMOUNTS]
    return pl.DataFrame(found, ["cluster", "measure", "rate"], orient="row").unique()


def days(inputs: Inputs) -> pl.DataFrame:
    """A run that is `unstated` has no amount yet, or one that still changes."""
    sums = []
    for (measure,), own in inputs.query("FROM derived.share_charges").partition_by("measure", as_dict=True).items():
        amount = f"if(estimated, NULL, {AMOUNTS[measure]})" if measure in _MEASURED else AMOUNTS[measure]
        runs = f"(SELECT *, {amount} AS amount FROM derived.runs($lo, $hi) r JOIN charges USING (cluster))"
        sql = f"""
            SELECT cluster, measure, rate, "user", project, lo AS unit, count(*) FILTER (amount IS NULL) AS unstated,
                fsum(faded(amount, started, until, lo, hi, lo + {DAY}, rate)) AS added
            FROM ({in_pieces(runs, "day")}) WHERE {RUNNING} GROUP BY ALL
        """
        sums.append(inputs.query(sql, charges=own))
    return pl.concat(sums)
