"""Which bars the schedule shows, and in which bands."""

import math
import re
from dataclasses import dataclass, replace

import polars as pl

from serfboard.dashboard.components.filters import chosen_hosts
from serfboard.dashboard.components.jobs import STATES
from serfboard.dashboard.components.tables import Paging
from serfboard.dashboard.components.words import NONE, shortened
from serfboard.dashboard.figures.bands import SET_ASIDE, UNPLACED, BandLayout, arrange, deal_lanes, in_sight
from serfboard.dashboard.figures.labels import short_host
from serfboard.dashboard.figures.resources import Resource
from serfboard.dashboard.frame.context import PageContext, ViewQuery
from serfboard.dashboard.frame.threads import lazy
from serfboard.dashboard.frame.urls import Url
from serfboard.dashboard.pages.schedule.stretch import Stretch
from serfboard.errors import UsageError
from serfboard.periods import Period
from serfboard.queries.keys import natural
from serfboard.queries.schedule.covering import covering
from serfboard.queries.schedule.replay import dispatch_times, host_sizes
from serfboard.queries.schedule.timeline import LINGER, set_aside
from serfboard.queries.schedule.timeline_sizes import era_start
from serfboard.queries.selection import Selection

FILTERS = ("user", "project", "queue", "state")
ROWS = {"host": "Hosts", "queue": "Queues", "job": "Jobs"}
JOB_ROWS = 40
LOOKBACK_BARS = 10_000
"""Lanes are dealt from at least so many bars before the window."""
_TODAY: dict[str, int | None] = {"at": None, "cycle": None}
_MOST_LANES = 4096
"""In a band of a resource that does not come in whole pieces."""


@dataclass(frozen=True)
class Scene:
    visit: PageContext
    stretch: Stretch

    @lazy
    def sizes(self) -> pl.DataFrame:
        return host_sizes(self.visit.snapshot, self.visit.cluster, self.stretch.moment).select(
            band="host", capacity="cores"
        )

    @lazy
    def known(self) -> list[str]:
        return [*self.sizes["band"], UNPLACED]

    @lazy
    def _chosen(self) -> tuple[list[str], int]:
        return _rows(self.visit.address, chosen_hosts(self.visit.address.get("host"), self.known))

    @property
    def hosts(self) -> list[str]:
        return self._chosen[0]

    @property
    def first_row(self) -> int:
        return self._chosen[1]

    @lazy
    def narrowed(self) -> list[str]:
        """The conditions that ask a view for these hosts."""
        return [f"host={host}" for host in self.hosts] if self.hosts != self.known else []

    @lazy
    def resources(self) -> dict[str, Resource]:
        levels = self.visit.ask_now("resources").frame.select("resource", "level").unique(maintain_order=True)
        return {"cores": Resource()} | {name: Resource(name, level) for name, level in levels.rows()}

    @lazy
    def resource(self) -> Resource:
        return self.resources[self.visit.address.choice("resource", self.resources, "cores")]

    @lazy
    def by(self) -> str:
        """One of ROWS, or `place` in place of hosts where the resource is not theirs."""
        chosen = self.visit.address.choice("by", ROWS, "host")
        return "place" if chosen == "host" and self.resource.level != "host" else chosen

    @lazy
    def matches(self) -> pl.Expr:
        address = self.visit.address
        address.choice("state", STATES, "RUNNING")
        terms = [pl.col(name).eq_missing(value) for name in FILTERS if (value := address.get(name))]
        return pl.all_horizontal(pl.col("state").is_not_null(), *terms)

    @lazy
    def places(self) -> pl.DataFrame:
        """Those in sight that have some of the resource, as `band` and `capacity`."""
        places = self.sizes
        if self.resource.name != "cores":
            own = self.visit.ask_now("resources", **self.stretch.parameters).frame.filter(resource=self.resource.name)
            places = own.select("capacity", band="place").drop_nulls("band")
        return places.filter(pl.col("band").is_in(self.hosts)) if self.resource.level == "host" else places

    def question(self, period: Period, **moment: int | None) -> ViewQuery:
        cores = self.resource.name == "cores"
        where = self.narrowed if cores else [*self.narrowed, f"resource={self.resource.name}"]
        edges = {"from": period.start, "to": period.end}
        view = "timeline" if cores else "allocations"
        return self.visit.ask_now(view, where=where, **(moment or self.stretch.parameters), **edges)

    def _fetch(self, question: ViewQuery) -> pl.DataFrame:
        """With each bar's `amount` and `band`."""
        period = question.selection.period or self._lookback
        # A click or a zoom needs no new bars.
        key = replace(question.selection, period=None)
        bars = covering(self.visit.snapshot, ("schedule bars", key), period, lambda: question.frame)
        bars = bars.filter(in_sight(period).fill_null(True))
        return self._banded(bars.with_columns(place="host", amount="cores") if question.view == "timeline" else bars)

    @lazy
    def _reach(self) -> Period:
        """A little more than is in sight, so that the same bars serve while a replay moves the window along."""
        around = self.stretch.around
        grain = 2 ** ((around.end - around.start) // 16).bit_length()
        return Period(around.start // grain * grain, around.end // grain * grain + grain)

    @lazy
    def _lookback(self) -> Period:
        around = self._reach
        since = min(around.start, self.stretch.moment)
        if self.by != "job":
            since = era_start(self.visit.snapshot, self.visit.cluster, since, LOOKBACK_BARS)
        return Period(since, around.end)

    @lazy
    def history(self) -> pl.DataFrame:
        """The bars in sight, and enough earlier ones that a job gets the same lanes wherever the window starts."""
        if self._settled is None:
            return self._fetch(self.question(self._lookback))
        before = self._fetch(self.question(self._lookback, **_TODAY)).filter(self._is_settled)
        return pl.concat([before, self._recent], how="vertical_relaxed")

    @lazy
    def _settled(self) -> int | None:
        """In a replay, what had ended by this time is as it is today, so that a step asks only for the rest."""
        stretch = self.stretch
        time = min([stretch.moment, *stretch.plan["time"].drop_nulls().unique()]) - LINGER
        replayed = not stretch.live and self.resource.name == "cores" and self.by != "job"
        return time if replayed and self._reach.start < time < self._reach.end else None

    @property
    def _is_settled(self) -> pl.Expr:
        return (pl.col("state") == "FINISHED") & (pl.col("end") <= self._settled) & (pl.col("start") < self._settled)

    @lazy
    def _recent(self) -> pl.DataFrame:
        return self._fetch(self.question(Period(self._settled or 0, self._reach.end)))

    @lazy
    def bars(self) -> pl.DataFrame:
        """Those around the window, and reservations with no date."""
        return self.history.filter(in_sight(self.stretch.around).fill_null(True))

    @lazy
    def job_rows(self) -> pl.DataFrame:
        """The latest first. A row that a filter leaves out is no blank to misread, so it goes."""
        shown = self._with_reservations(self.bars).filter(in_sight(self.stretch.window), self.matches)
        label = pl.concat_str("band", "user", separator=" ", ignore_nulls=True)
        label = pl.when(state=SET_ASIDE).then(pl.coalesce("name", pl.lit("Set aside"))).otherwise(label)
        ordered = shown.sort("start", natural("band"), descending=True).unique(
            "band", keep="first", maintain_order=True
        )
        return ordered.select("band", label=label, capacity=pl.lit(None, pl.Int64))

    @lazy
    def paging(self) -> Paging:
        """Opens on the page that has the selected job."""
        here = self.visit.address
        name = ".".join(filter(None, (here.get("job"), here.get("task"))))
        if not here.get("page") and (found := self.job_rows["band"].index_of(name)):
            here = here.changed(page=found // JOB_ROWS + 1)
        return Paging(here, JOB_ROWS, explicit=True)

    @lazy
    def layout(self) -> BandLayout | None:
        return None if self._bands.is_empty() else self._lay_out(self.stretch.parameters)

    def earlier_boxes(self, cycle: int, layout: BandLayout) -> pl.DataFrame:
        """Those of another plan, in the lanes that they had then, within the bands as they lie now."""
        own = self._lay_out({"at": None, "cycle": cycle})
        bands = layout.bands.select("band", shift=pl.col("top") - own.bands["top"])
        return own.boxes.join(bands, on="band").with_columns(top=pl.col("top") + pl.col("shift"))

    def _lay_out(self, moment: dict[str, int | None]) -> BandLayout:
        bands = self._bands.with_columns((pl.col("capacity") / self._lane + 0.01).floor().cast(pl.Int64))
        whole = self.by in ("queue", "place") and not bands["capacity"].count()
        return arrange(self._pieces(moment, bands, whole), bands, self.stretch.window, whole=whole)

    def _pieces(self, moment: dict[str, int | None], bands: pl.DataFrame, whole: bool) -> pl.DataFrame:
        question, around, steady = self.question(self._lookback, **moment), self._reach, self.by != "job"

        def deal(bars: pl.DataFrame, today: pl.DataFrame | None) -> pl.DataFrame:
            as_of = Selection(cluster=self.visit.cluster, at=moment["at"], cycle=moment["cycle"])
            bars = pl.concat([bars, self._reservations(as_of)], how="diagonal_relaxed")
            bars = bars.with_columns(lanes=pl.col("amount").fill_null(1) / self._lane if steady else 0)
            sent = self._dispatches if steady else None
            # Bands of queues and places come and go with their bars, so those of every bar get their lanes.
            every = bars.select("band").unique().join(bands, on="band", how="left") if steady else bands
            return deal_lanes(bars, every, around, whole=whole, hindsight=today, dispatches=sent)

        def dealt() -> pl.DataFrame:
            today = self._pieces(_TODAY, bands, whole) if steady and moment != _TODAY else None
            if today is not None and self._settled is not None and moment == self.stretch.parameters:
                recent, place = deal(self._recent, today.remove(self._is_settled)), ["band", "lane", "height", "job_id"]
                # A job that reaches back among the settled ones must have today's lanes, or it could lie on them.
                reaching = recent.filter(pl.col("start") < self._settled, pl.col("state") != SET_ASIDE)
                if reaching.join(today, on=place, how="anti").is_empty():
                    before = today.filter(self._is_settled).with_columns(pl.col("job") + (recent["job"].max() or 0) + 1)
                    return pl.concat([before, recent], how="diagonal_relaxed")
            return deal(self._fetch(question), today)

        sized = bands.drop_nulls("capacity") if steady else bands
        key = (replace(question.selection, period=None), self.by, self._lane, whole, *sized["band", "capacity"].rows())
        return covering(self.visit.snapshot, ("schedule pieces", key), around, dealt)

    @property
    def _dispatches(self) -> pl.DataFrame:
        return dispatch_times(self.visit.snapshot, self.visit.cluster, self._lookback)

    @lazy
    def _lane(self) -> float:
        """How much of the resource one lane stands for."""
        if self.resource.name == "cores":
            return 1
        amounts = self.history["amount"]
        largest = max(self.places["capacity"].drop_nulls(), default=0) or max(amounts, default=1)
        if largest <= _MOST_LANES and (amounts == amounts.round()).all():
            return 1
        return float(2.0 ** math.ceil(math.log2(largest / _MOST_LANES)))

    @lazy
    def _hostless(self) -> bool:
        return self.history.height > 0 and not self.narrowed and bool((self.history["host"] == UNPLACED).all())

    @lazy
    def _bands(self) -> pl.DataFrame:
        if self.by == "job":
            page = self.job_rows.slice(self.paging.offset, JOB_ROWS)
            return page.with_columns(label=pl.Series([shortened(text, 22) for text in page["label"]], dtype=pl.String))
        if self.by == "host" and self._hostless:
            whole = {"band": [UNPLACED], "capacity": [self.places["capacity"].sum() or None], "label": ["Cluster"]}
            return pl.DataFrame(whole, schema_overrides={"capacity": pl.Float64})
        # A host that has left the cluster since still needs a band for what it ran.
        used = (self.bars if self.by == "host" else self._with_reservations(self.bars)).select("band").unique()
        bands = pl.concat([self.places.clear() if self.by == "queue" else self.places, used], how="diagonal")
        bands = bands.unique("band", keep="first").sort(pl.col("band").is_in([UNPLACED, NONE]), natural("band"))
        labels = [short_host(band) if self.by == "host" else shortened(band, 20) for band in bands["band"]]
        return bands.with_columns(label=pl.Series(labels, dtype=pl.String).replace("(cluster)", "Cluster"))

    def _with_reservations(self, bars: pl.DataFrame) -> pl.DataFrame:
        reserved = self._reservations(self.stretch.as_of).filter(pl.col("start") < self.stretch.window.end)
        return pl.concat([bars, reserved], how="diagonal_relaxed")

    def _reservations(self, as_of: Selection) -> pl.DataFrame:
        """Advance reservations are only known in cores."""
        if self.resource.name != "cores":
            return self.history.clear()
        reserved = set_aside(self.visit.snapshot, replace(as_of, period=Period(0, self._reach.end)))
        reserved = reserved.filter(pl.col("host").is_in(self.hosts)) if self.narrowed else reserved
        unnamed = dict.fromkeys(("job_id", "task_id"), pl.lit(None, pl.String))
        return self._banded(reserved.with_columns(state=pl.lit(SET_ASIDE), place="host", amount="cores", **unnamed))

    def _banded(self, bars: pl.DataFrame) -> pl.DataFrame:
        job = pl.concat_str("job_id", "task_id", separator=".", ignore_nulls=True)
        own_row = pl.when(state=SET_ASIDE).then(pl.format("@{} {}", "start", pl.col("reservation_id").fill_null("")))
        band = {"queue": pl.col("queue").fill_null(NONE), "job": own_row.otherwise(job)}.get(self.by, pl.col("place"))
        return bars.with_columns(pl.col("amount").cast(pl.Float64), band=band)


def _rows(address: Url, hosts: list[str]) -> tuple[list[str], int]:
    """The hosts that a vertical drag chose, and the number of the first."""
    text = address.get("rows") or f"1-{len(hosts)}"
    match = re.fullmatch(r"([1-9]\d{0,6})-(\d{1,7})", text)
    if not match or not (chosen := hosts[int(match[1]) - 1 : int(match[2])]):
        raise UsageError(f'rows is "{text}"; give a range within 1-{len(hosts)}')
    return chosen, int(match[1])
