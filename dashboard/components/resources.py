"""The switch between cores and GPUs."""

import polars as pl

from serfboard.dashboard.components.widgets import Node, segments
from serfboard.dashboard.frame.context import PageContext

_NOUNS = {"cores": "core", "gpus": "GPU"}


def chosen_noun(visit: PageContext) -> str:
    """`core` or `GPU`, for a card that reads the parameter `resource`."""
    noun = _NOUNS[visit.address.choice("resource", _NOUNS, "cores")]
    return noun if noun == "core" or gpu_hosts(visit) else "core"


def gpu_hosts(visit: PageContext) -> list[str]:
    return visit.ask_now("hosts").frame.filter(pl.col("gpus") > 0)["host"].to_list()


def resource_switch(visit: PageContext, *dropped: str) -> Node:
    if not gpu_hosts(visit):
        return None
    gpus, address = chosen_noun(visit) == "GPU", visit.address.without(*dropped)
    return segments(
        [("Cores", address.changed(resource=None), not gpus), ("GPUs", address.changed(resource="gpus"), gpus)]
    )


def use_in(noun: str, use: pl.DataFrame) -> pl.DataFrame:
    """Rows with the columns of `utilization`. For GPUs, their figures take the place of the cores'."""
    if noun == "core":
        return use
    capacity, busy, down = (pl.col(f"{part}_gpu_seconds") for part in ("capacity", "busy", "down"))
    unknown = pl.lit(None, pl.Float64)
    return use.with_columns(
        capacity_core_seconds=capacity,
        busy_core_seconds=busy,
        down_core_seconds=down,
        held_core_seconds=unknown,
        stranded_core_seconds=unknown,
        idle_core_seconds=(capacity - busy - down.fill_null(0)).clip(0),
        utilization="gpu_utilization",
        over_capacity=pl.col("gpu_utilization") > 1 + 1e-9,
    )


def hosts_in(noun: str, hosts: pl.DataFrame) -> pl.DataFrame:
    """The same for rows of `hosts`. A free GPU is idle only where a core is, since no job runs without one."""
    if noun == "core":
        return hosts
    free = (pl.col("gpus") - pl.col("busy_gpus").fill_null(0)).clip(0)
    part = (
        pl.when(pl.col("state").is_in(["down", "disabled"]))
        .then(pl.lit("down"))
        .when(pl.col("idle_cores") > 0)
        .then(pl.lit("idle"))
        .otherwise(pl.when(pl.col("held_cores") > 0).then(pl.lit("held")).otherwise(pl.lit("stranded")))
    )
    known = dict.fromkeys(("held", "stranded", "idle"), "busy_gpus") | {"down": "down_cores"}
    parts = {
        f"{name}_cores": pl.when(pl.col(needed).is_not_null()).then(pl.when(part == name).then(free).otherwise(0))
        for name, needed in known.items()
    }
    return hosts.filter(pl.col("gpus") > 0).with_columns(**parts, cores="gpus", busy_cores="busy_gpus")
