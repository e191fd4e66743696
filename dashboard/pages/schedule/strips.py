"""The figures for the strips above the schedule. They need nothing of its bars."""

from dataclasses import replace

import polars as pl

from serfboard.dashboard.components.guidance import lacking_jobs
from serfboard.dashboard.figures.capacity import mean_cores, queued_cores
from serfboard.dashboard.figures.strips import Demand
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.pages.schedule.scene import Scene
from serfboard.dashboard.pages.schedule.stretch import Stretch
from serfboard.periods import DAY, HOUR, Period
from serfboard.queries.buckets import buckets, step_for
from serfboard.queries.hosts.utilization import utilization

_CROWD = 20_000
Strips = tuple[pl.DataFrame, Demand | None]


def strips_of(scene: Scene) -> Strips:
    return _allocated(scene) if scene.resource.name == "cores" else pl.DataFrame(), _demand(scene.visit, scene.stretch)


def _step(visit: PageContext, window: Period) -> int:
    """Whole hours come from the rollups, which spares reading a crowd of runs a second time."""
    known, length, step = visit.coverage[0], window.end - window.start, step_for(window, 300)
    runs = known["runs"] * length / max(1, known["last"] - known["first"])
    return max(step, HOUR) if length >= 2 * DAY and runs > _CROWD else step


def _until_moment(steps: pl.DataFrame, stretch: Stretch) -> pl.DataFrame:
    """The strips are summed over the whole window, which serves every step of a replay, and then cut."""
    return steps.filter(pl.col("start") < stretch.moment).with_columns(pl.col("end").clip(upper_bound=stretch.moment))


def _allocated(scene: Scene) -> pl.DataFrame:
    snapshot, window = scene.visit.snapshot, scene.stretch.window
    step = _step(scene.visit, window)
    selection = replace(scene.question(window).selection, at=None, cycle=None, by=("time",), step=step)
    used = snapshot.cached(("schedule strip", selection), lambda: utilization(snapshot, selection))
    return _until_moment(
        mean_cores(used, step, selection.window(snapshot), scene.visit.clock.calendar, lacking_jobs(scene.visit)),
        scene.stretch,
    )


def _demand(visit: PageContext, stretch: Stretch) -> Demand | None:
    """Waiting jobs have no hosts, so this is always of the whole cluster."""
    window, step = stretch.window, _step(visit, stretch.window)
    if window.start >= stretch.moment:
        return None
    waiting = visit.ask_now("waiting", at=None if stretch.live else stretch.moment).row
    question = visit.ask_now("backlog", by="time", step=f"{step}s", **{"from": window.start, "to": window.end})
    known = question.selection.window(visit.snapshot)
    steps = buckets(visit.snapshot, question.selection).stretches.select("time")
    backlog = steps.join(question.frame, on="time", how="left", maintain_order="left").fill_null(0)
    queued = queued_cores(backlog, step, known, visit.clock.calendar)
    if not queued["queued"].sum() and not waiting["jobs"]:
        return None
    return Demand(
        _until_moment(queued, stretch), waiting, stretch.plan.filter(state="RESERVING").n_unique(["job_id", "task_id"])
    )
