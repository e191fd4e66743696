"""Do we need more hardware, and which? A year of each queue and GPU type, whatever the page's period."""

from dataclasses import dataclass
from functools import partial

import polars as pl
from dash import html

from serfboard.dashboard.components.cards import card
from serfboard.dashboard.components.guidance import covered_since
from serfboard.dashboard.components.sheets import dated
from serfboard.dashboard.components.tables import Column, Paging, paged
from serfboard.dashboard.components.widgets import Node, graph, hue_key, key, link, meter, span
from serfboard.dashboard.components.words import Written, capitalized, duration, fixed, percent
from serfboard.dashboard.figures.canvas import Canvas
from serfboard.dashboard.figures.demand import LAYERS, demand_chart
from serfboard.dashboard.frame.context import PageContext, Row, ViewQuery
from serfboard.periods import DAY, HOUR, Period
from serfboard.queries.buckets import step_end, step_for
from serfboard.words import listing

SHORT_TIME, SHORT_WAITING = 0.1, 0.5
"""More is advised where work waited while the pool was full for these parts of the time and of all its waiting."""
_UNITS = {"queue": "core", "gpu_type": "gpu"}


@dataclass(frozen=True)
class _Year:
    visit: PageContext
    period: Period

    @classmethod
    def of(cls, visit: PageContext) -> "_Year | None":
        if not (visit.span and any(row["runs"] for row in visit.coverage)):
            return None
        start = covered_since(visit) or visit.span.start
        return cls(visit, Period(max(start, (visit.now - 365 * DAY) // HOUR * HOUR), visit.now))

    def ask(self, **parameters: str) -> ViewQuery:
        return self.visit.ask_now("demand", **{"from": str(self.period.start)}, **parameters)

    def pools(self) -> list[Row]:
        """Each queue in cores and each type in GPUs, the one that was most often short first."""
        frames = [_in_own_unit(self.ask(by=kind).frame, kind) for kind in reversed(_UNITS)]
        pools = pl.concat(frames).filter(pl.sum_horizontal("busy", "queued", "capacity") > 0)
        return pools.sort("saturation", "queued", descending=True, nulls_last=True, maintain_order=True).to_dicts()


def _in_own_unit(demand: pl.DataFrame, kind: str) -> pl.DataFrame:
    amounts = {name: f"{name}_{_UNITS[kind]}_seconds" for name in ("capacity", "busy", "queued")}
    return demand.select(
        pl.exclude(kind, "^.*_(core|gpu)_seconds$", "^.*utilization$"),
        **amounts,
        kind=pl.lit(kind),
        name=kind,
        used="utilization" if kind == "queue" else "gpu_utilization",
    )


def _title(pool: Row) -> str:
    if pool["kind"] == "queue":
        return f"queue {pool['name']}" if pool["name"] else "jobs of no known queue"
    return f"{pool['name']} GPUs" if pool["name"] else "GPUs"


def _id(pool: Row) -> str:
    return f"{pool['kind']}={pool['name'] or ''}"


def _chosen(visit: PageContext, pools: list[Row]) -> Row:
    named = {_id(pool): pool for pool in pools}
    return named[visit.address.choice("pool", named, _id(pools[0]))]


def _sentence(pools: list[Row]) -> list[Node]:
    if not (sized := [pool for pool in pools if pool["saturation"] is not None]):
        return [html.Strong("That is unknown, as the hosts' sizes are.")]
    if short := [
        pool for pool in sized if pool["saturation"] >= SHORT_TIME and (pool["queued_while_full"] or 0) >= SHORT_WAITING
    ]:
        worst, others = short[0], [_title(pool) for pool in short[1:]]
        return [
            html.Strong(f"Yes, first for {_title(worst)}."),
            f" Work waited for lack of room {percent(worst['saturation'])} of the time, which accounts for"
            f" {percent(worst['queued_while_full'])} of the waiting there.",
            f" Also short: {listing(others, 3)}." if others else None,
        ]
    if unsized := [_title(pool) for pool in pools if pool["saturation"] is None and pool["queued"]]:
        return [
            html.Strong("That is unknown."),
            f" Work waited for {listing(unsized, 3)}, whose hosts no source tells.",
        ]
    queues = [pool for pool in sized if pool["kind"] == "queue" and pool["queued"]]
    if not queues:
        return [html.Strong("No."), " No job had to wait."]
    spare = 1 - sum(pool["queued"] * pool["queued_while_full"] for pool in queues) / sum(
        pool["queued"] for pool in queues
    )
    worst = sized[0]
    most = (
        f"at most {percent(worst['saturation'])} of the time ({_title(worst)})" if worst["saturation"] else "at no time"
    )
    return [
        html.Strong("No."),
        f" Work waited for lack of room {most}.",
        f" {percent(spare)} of the waiting was beside free room, as when limits or reservations hold jobs back."
        if spare > 0.005
        else None,
    ]


def demand_card(visit: PageContext) -> Node:
    if not ((year := _Year.of(visit)) and (pools := year.pools())):
        return None
    seconds, chosen = max(year.period.end - year.period.start, 1), _chosen(visit, pools)
    lately = {
        f"{kind}={row[kind] or ''}": row["utilization" if kind == "queue" else "gpu_utilization"]
        for kind in {pool["kind"] for pool in pools}
        for row in visit.ask("utilization", by=kind).frame.iter_rows(named=True)
    }

    def mean(name: str, pool: Row) -> Node:
        value = None if pool[name] is None else pool[name] / seconds
        text = fixed(value, 0 if (value or 0) >= 10 or (value or 0) % 1 == 0 else 1)
        return Written(f"≈ {text}", value) if name == "capacity" and pool["estimated"] else text

    def metered(name: str, hue: str, pool: Row) -> Node:
        return span("metered", meter(pool[name], hue, "track"), span("", percent(pool[name])))

    def name(pool: Row) -> Node:
        title = _title(pool)
        return link(
            capitalized(title) if pool["kind"] == "queue" else title, visit.address.changed(pool=_id(pool)), "name"
        )

    columns = [
        Column("Hardware", name),
        Column("Counted in", lambda pool: "cores" if pool["kind"] == "queue" else "GPUs", "muted"),
        Column("Capacity", partial(mean, "capacity"), "number"),
        Column("Used", partial(metered, "used", "heat-4")),
        Column("Used in the period", lambda pool: percent(lately.get(_id(pool))), "number"),
        Column("Queued", partial(mean, "queued"), "number"),
        Column("Mean wait", lambda pool: duration(pool["mean_wait_seconds"]), "number"),
        Column("Time full, with work waiting", partial(metered, "saturation", "bad")),
        Column("Waiting while full", lambda pool: percent(pool["queued_while_full"]), "number"),
    ]
    rows = paged(
        columns,
        pools,
        Paging(visit.address, 10, "pools_page"),
        None,
        lambda pool: "chosen-row" if pool is chosen else "",
    )
    about = f"Means since {visit.clock.date(year.period.start)}. Queues can share hosts, so capacities do not add up"
    about += "; ≈ is estimated from the jobs that ran" if any(pool["estimated"] for pool in pools) else ""
    doubts = [
        f" That rests on only {duration(seconds)} of data." if seconds < 14 * DAY else None,
        None if any(row["watched_hosts"] for row in visit.coverage) else " Down time is unknown, and counts as room.",
    ]
    answer = html.P([*_sentence(pools), *doubts], className="sentence")
    return card(
        visit, "demand", "Do we need more hardware?", answer, rows, about=about, data=year.ask(by=chosen["kind"])
    )


def trend_card(visit: PageContext) -> Node:
    """Over less than a day there is no trend to see, since demand is kept by the hour."""
    if not ((year := _Year.of(visit)) and year.period.end - year.period.start >= DAY and (pools := year.pools())):
        return None
    pool, step, known = _chosen(visit, pools), max(step_for(year.period, 60), HOUR), year.period
    question = year.ask(by=f"{pool['kind']},time", where=_id(pool), step=f"{step}s")
    start, end = pl.col("time").clip(known.start), step_end(step, visit.clock.calendar).clip(upper_bound=known.end)
    full = pl.col("queued") * pl.col("queued_while_full").fill_null(0)
    amounts = {"capacity": pl.col("capacity"), "busy": pl.col("busy"), "full": full, "spare": pl.col("queued") - full}
    means = {name: (amount / (end - start)).round(2) for name, amount in amounts.items()}
    steps = _in_own_unit(question.frame, pool["kind"]).filter(end > start).select(start=start, end=end, **means)
    noun = "core" if pool["kind"] == "queue" else "GPU"
    chart = graph(
        "demand-chart", demand_chart(steps, noun, Canvas(visit.palette, visit.clock, known, visit.chart_width - 130))
    )

    def sheet() -> pl.DataFrame:
        titles = {f"{title} ({noun}s)": name for name, title in ({"capacity": "Capacity"} | LAYERS).items()}
        return steps.select(From=dated("start"), Until=dated("end"), **titles)

    legend = [key("busy", LAYERS["busy"]), hue_key("bad", LAYERS["full"]), key("held", LAYERS["spare"])]
    about = f"Mean {noun}s, in steps of {duration(step)}"
    return card(
        visit, "trend", f"Demand for {_title(pool)}", chart, about=about, tools=legend, data=question, sheet=sheet
    )
