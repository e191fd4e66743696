"""Sums over runs by day or hour."""

from serfboard.models.model import Kind, Model
from serfboard.models.rollups import decay
from serfboard.models.rollups.sums import ROLLUPS
from serfboard.store.columns import AMOUNT, LABEL, NUMBER, OWNER, PRIVATE

MODELS = (
    *(rollup.model() for rollup in ROLLUPS),
    Model("rollups/share_sources", Kind.VIEW, "source that speaks for its cluster's fair share", "stored.sources"),
    Model(
        "rollups/usage_factors", Kind.WHOLE, "quality of service",
        "stored.configuration!",
        {LABEL: "cluster", PRIVATE: "qos", AMOUNT: "factor"},
    ),
    Model(
        "rollups/share_charges", Kind.WHOLE, "measure that a cluster's fair share charges, with its rate of decay",
        "settings.fairshare share_sources log_summary stored.configuration",
        {LABEL: "cluster measure", AMOUNT: "rate"},
        decay.charges,
    ),
    Model(
        "rollups/decayed_days", Kind.BY_DAY, "day, charge, user and project",
        "share_charges! runs usage_factors",
        {LABEL: "cluster measure", OWNER: "user project", AMOUNT: "rate added", NUMBER: "unstated"},
        decay.days,
    ),
)  # fmt: skip
