"""Who is in a cluster's share tree, by its scheduler's configuration."""

from collections.abc import Callable, Collection

import polars as pl

from serfboard.models.rollups.share_policies import CONFIGURATION, Configuration
from serfboard.queries.engine import query
from serfboard.queries.fairshare.layouts import group_layout, kinds_layout
from serfboard.queries.fairshare.trees import Node, Payer, Roster, ShareLayout, account_layout, project_layout
from serfboard.store import Snapshot

LAYOUTS: dict[str | None, Callable[[Collection[Node], Roster, Collection[Payer]], ShareLayout]] = {
    "slurm": account_layout,
    "gridengine": project_layout,
    "pbs": group_layout,
    "maui": kinds_layout,
}


def configuration_at(snapshot: Snapshot, cluster: str, moment: int) -> Configuration:
    asked = pl.DataFrame({"cluster": [cluster], "moment": [moment]})
    return {row[:3]: row[3] for row in query(snapshot, CONFIGURATION, {"asked": asked}).iter_rows()}


def roster_of(configuration: Configuration) -> Roster:
    def members(setting: str) -> dict[str, frozenset[str]]:
        return {
            project: frozenset(
                user for name in lists.split() for user in configuration.get(("userset", name, "entries"), "").split()
            )
            for (kind, project, key), lists in configuration.items()
            if (kind, key) == ("project", setting) and lists
        }

    users, projects = (frozenset(of for kind, of, _ in configuration if kind == one) for one in ("user", "project"))
    unknown = configuration.get(("fairshare", "", "unknown_shares"))
    return Roster(users, projects, members("acl"), members("xacl"), None if unknown is None else float(unknown))
