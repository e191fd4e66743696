"""Which stretch of time the schedule shows, and as of when."""

import re
from dataclasses import dataclass, replace

import polars as pl

from serfboard.dashboard.components.words import Clock
from serfboard.dashboard.frame.context import PageContext
from serfboard.errors import UsageError
from serfboard.periods import DAY, FOREVER, HOUR, Period
from serfboard.queries.schedule.plans import chosen_cycles
from serfboard.queries.schedule.timeline import current_plan, moment_of, upcoming
from serfboard.queries.selection import Selection

_LATEST = 2**33
"""Some time in the 23rd century; no calendar need reach further."""


@dataclass(frozen=True)
class Stretch:
    as_of: Selection
    moment: int
    plan: pl.DataFrame
    home: Period
    """What the page opens on."""
    window: Period

    @property
    def live(self) -> bool:
        return self.as_of.at is None and self.as_of.cycle is None

    @property
    def parameters(self) -> dict[str, int | None]:
        """Those that ask a view for this moment."""
        return {"at": self.as_of.at, "cycle": self.as_of.cycle}

    @property
    def around(self) -> Period:
        """Hues are dealt out over this, so that they stay while one zooms and pans within `home`."""
        inside = self.home.start <= self.window.start and self.window.end <= self.home.end
        return self.home if inside else self.window


def stretch_of(visit: PageContext) -> Stretch:
    snapshot = visit.snapshot
    at = visit.address.get("at")
    as_of = (
        visit.address.only("cycle")
        .changed(cluster=visit.cluster, at=str(typed_moment(visit, at)) if at else None)
        .selection(snapshot)
    )
    moment, plan = moment_of(snapshot, as_of), current_plan(snapshot, as_of)
    first = min(visit.span.start if visit.span else 0, moment - 60)
    latest = Selection(cluster=visit.cluster)
    home = snapshot.cached(("schedule home", visit.cluster), lambda: _home(visit, latest))
    if as_of != latest:
        # The axis stays put while a replay is within it, so that only what the plans changed moves.
        # Beyond it, it grows or moves on by whole strides.
        own = _home(visit, as_of)
        stride = 2 ** ((own.end - own.start) // 8).bit_length()
        end = -(-own.end // stride) * stride
        if moment < home.start + (home.end - home.start) // 20:
            home = Period(max(first, own.start // stride * stride), end)
        elif own.end > home.end:
            home = Period(home.start, end)

    chosen = visit.selection.period
    if visit.address.get("period") == "all":
        window = Period(first, home.end)
    elif chosen is None:
        window = home
    elif chosen.name and not chosen.unit:
        length = chosen.end - chosen.start
        window = Period(max(first, moment - length), min(home.end, moment + length))
    else:
        start = chosen.start or min(first, chosen.end - 60)
        window = Period(start, max(home.end, start + 60) if chosen.end == FOREVER else chosen.end)
    if window.start < 0 or window.end > _LATEST:
        raise UsageError("the schedule reaches from 1970 to 2242; choose a period in between")
    return Stretch(as_of, moment, plan, home, window)


def clock_of(visit: PageContext, stretch: Stretch) -> Clock:
    return replace(visit.clock, seconds=stretch.window.end - stretch.window.start < HOUR)


def typed_moment(visit: PageContext, text: str) -> int:
    """A plan is shown by its minute, so a time without seconds means the last plan of that minute, if it has one."""
    moment = visit.clock.calendar.moment(text)
    if not re.search(r"[T ]\d\d:\d\d(Z|[+-][\d:]+)?$", text):
        return moment
    last = chosen_cycles(visit.snapshot, Selection(cluster=visit.cluster, at=moment + 59))["time"].drop_nulls()
    return max([moment, *last])


def _home(visit: PageContext, as_of: Selection) -> Period:
    moment = moment_of(visit.snapshot, as_of)
    first = min(visit.span.start if visit.span else 0, moment - 60)
    ahead = _horizon(current_plan(visit.snapshot, as_of), upcoming(visit.snapshot, as_of), moment)
    back = max(ahead * 2 // 3, 300) if ahead else DAY
    return Period(max(first, moment - back), moment + max(ahead, min(back, moment - first) // 50))


def _horizon(plan: pl.DataFrame, reservations: pl.DataFrame, moment: int) -> int:
    """Seconds ahead that hold most of the plan. A few very long jobs must not squeeze the rest."""
    ends = plan.filter(pl.col("end") > moment).unique(["job_id", "task_id"])
    if ends.is_empty():
        return HOUR * (not plan.is_empty())
    reserved = sorted(ends.filter(state="RESERVING")["end"])
    ahead = max([sorted(ends["end"])[ends.height * 3 // 4], *reserved[: len(reserved) * 9 // 10 + 1]]) - moment
    nearby = [end - moment for end in reservations["end"].drop_nulls() if end - moment < 1.5 * ahead]
    return int(min(max(ahead, *nearby, 60) * 1.04, 7 * DAY))
