"""What a restricted viewer sees of a share tree. Shares depend on everyone's usage, so the tree is worked out whole."""

import polars as pl

from serfboard.queries.fairshare.trees import OUTSIDE, names_of
from serfboard.queries.visibility import restriction
from serfboard.store import Snapshot
from serfboard.store.columns import OTHERS

_SUMS = ("shares", "target", "usage", "actual")
_ALIKE = ("origin", "as_of", "depth", "half_life_seconds")


def visible_nodes(snapshot: Snapshot, tree: pl.DataFrame) -> pl.DataFrame:
    """Their own nodes, their projects', and those above. Under each of these, all the rest are one node."""
    if (visibility := restriction(snapshot)) is None:
        return tree
    # A `default` stands for every user of the cluster, so a node under it shows membership only once it has usage.
    nominal = pl.col("path").str.contains("/default/", literal=True) & (pl.col("usage").fill_null(0) == 0)
    personal = tree.filter(user=visibility.user)
    personal = personal if (member := personal.filter(~nominal)).is_empty() else member
    own = pl.concat([personal, tree.filter(pl.col("project").is_in(list(visibility.projects)), ~nominal)])
    lines = {names[:depth] for names in map(names_of, own["path"].unique()) for depth in range(len(names) + 1)}
    shown = ["/", f"/{OUTSIDE}", *("/" + "/".join(names) for names in lines)]
    tree = tree.with_row_index("order").with_columns(parent=pl.col("path").str.replace("/[^/]*$", ""))
    is_shown, moment = pl.col("path").is_in(shown), ("cluster", "time")
    # A node's place is after the last row below its parent, which keeps the tree's order.
    last = {
        parent: pl.col("order").filter(pl.col("path").str.starts_with(f"{parent}/")).max().over(moment)
        for parent in {path.rstrip("/") for path in shown}
    }
    rest = (
        tree.with_columns(order=pl.coalesce(pl.when(pl.col("parent") == name).then(at) for name, at in last.items()))
        .filter(~is_shown, pl.col("order").is_not_null())
        .group_by(*moment, "parent")
        .agg(
            *(pl.when(pl.col(name).count() > 0).then(pl.col(name).sum()).alias(name) for name in _SUMS),
            pl.col("order", *_ALIKE).first(),
        )
        .with_columns(path=pl.col("parent") + f"/{OTHERS}", judged=False, merged=True)
    )
    both = pl.concat([tree.filter(is_shown).with_columns(merged=False), rest], how="diagonal")
    return both.sort("order", "merged", "depth", descending=[False, False, True]).drop("order", "parent", "merged")
