"""Hosts against time: how full each was, with its down time and failed starts on top."""

import math

import polars as pl

from serfboard.dashboard.components.words import count, duration
from serfboard.dashboard.figures.bars import down_marker, rectangles
from serfboard.dashboard.figures.canvas import Canvas, Figure, Part, literal
from serfboard.dashboard.figures.labels import host_label, label_margin
from serfboard.hostlists import fold_hosts
from serfboard.periods import Period
from serfboard.queries.buckets import step_end
from serfboard.words import percent

MOST_ROWS = 120
"""With more hosts than this, neighbors share a row."""
MOST_FAILURES = 300
"""Only so many cells are marked for failed starts, those with the most, since more would hide the map."""
MOST_CELLS = 100_000
"""Of hosts × steps."""


def columns_for(hosts: int) -> int:
    return min(200, MOST_CELLS // max(1, min(hosts, 4000)))


def heat_map(
    hosts: list[str],
    use: pl.DataFrame,
    outages: pl.DataFrame,
    *,
    step: int,
    incomplete: int | None,
    canvas: Canvas,
    meta: Part,
) -> Figure:
    """`use` is `utilization` by host and time, with `failed_starts`."""
    colors, clock, window = canvas.palette, canvas.clock, canvas.window
    share = math.ceil(len(hosts) / MOST_ROWS)
    groups = [hosts[at : at + share] for at in range(0, len(hosts), share)]
    names = [group[0] if share == 1 else fold_hosts(group) for group in groups]
    places = pl.DataFrame({"host": hosts}).with_row_index("place").with_columns(row=pl.col("place") // share)
    pitch = min(30, max(7, 420 // len(groups), min(15, 840 // len(groups))))

    times = use["time"].unique()
    first = min(times, default=window.start)
    # A change of the clocks moves the steps after it by an hour.
    columns = {time: round((time - first) / step) for time in times}
    width = max(round((window.end - first) / step), max(columns.values(), default=0) + 1)
    cells = _cells(use.join(places, on="host"), step_end(step, clock.calendar), window)
    shares: list[list[float | None]] = [[None] * width for _ in groups]
    hovers = [[""] * width for _ in groups]
    stamps = {time: clock.full(max(time, window.start)) for time in columns}
    titles = [f"<b>{literal(name[:60])}</b>" for name in names]
    for row, time, busy, capacity, guessed in cells.iter_rows():
        column, whole = columns[time], "of its busiest step" if guessed else "allocated"
        shares[row][column] = round(busy / capacity, 3)
        hovers[row][column] = f"{titles[row]} {stamps[time]}<br>{percent(busy / capacity)} {whole}"
    heat = {
        "type": "heatmap",
        "z": shares,
        "x0": first + step / 2,
        "dx": step,
        "y0": 0.5,
        "dy": 1,
        "zmin": 0,
        "zmax": 1,
        "colorscale": [[n / 4, colors[f"heat-{n}"]] for n in range(5)],
        "ygap": 2 if pitch > 10 else 1,
        "showscale": False,
        "hoverongaps": False,
        "hoverinfo": "text",
        "hovertext": hovers,
    }

    down = outages.join(places, on="host").with_columns(
        x0=pl.col("start").clip(window.start),
        x1=pl.min_horizontal("end", window.end),
        top=(pl.col("place") + 0.07) / share,
        height=0.86 / share,
    )
    spells = [
        f"<b>{literal(row['host'])} {row['state']}</b> {clock.full(row['start'])}<br>"
        + ("and still is" if row["end"] is None else f"for {duration(row['end'] - row['start'])}")
        for row in down.iter_rows(named=True)
    ]
    failed = (
        use.filter(pl.col("failed_starts") > 0)
        .join(places, on="host", maintain_order="left")
        .group_by("row", "time", maintain_order=True)
        .agg(pl.col("failed_starts").sum())
        # Among equals, a choice by time or by row would make one side of the map look healthy.
        .top_k(MOST_FAILURES, by=("failed_starts", pl.struct("time", "row").hash()))
        .sort("row", "time")
    )
    around = {time: clock.full(time) for time in failed["time"].unique()}
    diamonds = {
        "type": "scatter",
        "mode": "markers",
        "name": "failed starts",
        "hoverinfo": "text",
        "cliponaxis": False,
        "x": (failed["time"] + step / 2).clip(window.start, window.end).to_list(),
        "y": (failed["row"] + 0.5).to_list(),
        "hovertext": [
            f"{titles[row]} {count(attempts, 'failed start')}<br>around {around[time]}"
            for row, time, attempts in failed.select("row", "time", "failed_starts").rows()
        ],
        "marker": {
            "symbol": "diamond",
            "size": 8,
            "color": colors["project-3"],
            "line": {"color": "#10131a", "width": 0.8},
        },
    }

    unavailable = set(down.filter(pl.col("end").is_null())["host"]) if share == 1 else set()
    labeled = range(0, len(groups), math.ceil(13 / pitch))
    ticks = [
        f'<span style="color:{colors["bad"]}"><b>{host_label(host)}</b></span>'
        if host in unavailable
        else host_label(host)
        for host in (groups[row][0] for row in labeled)
    ]
    shapes, notes = canvas.incomplete(incomplete)
    return canvas.figure(
        [heat, rectangles(down, down_marker(colors), name="DOWN", hovertext=spells), diamonds],
        pitch * len(groups) + 30,
        (26, 6, 4, label_margin(hosts)),
        xaxis=canvas.time_axis(side="top", ticks="outside", ticklen=3, tickcolor=colors["text-3"], ticklabelstandoff=2),
        yaxis=canvas.axis(
            range=[len(groups), 0], tickvals=[row + 0.5 for row in labeled], ticktext=ticks, showgrid=False
        ),
        shapes=shapes,
        annotations=notes,
        hoverdistance=4,
        meta=meta | {"step": step, "hosts": names},
    )


def _cells(use: pl.DataFrame, end: pl.Expr, window: Period) -> pl.DataFrame:
    """A host of unknown size, or one that outgrew its estimate, is measured against its busiest step."""
    busy, capacity = pl.col("busy_core_seconds"), pl.col("capacity_core_seconds")
    seconds = end.clip(upper_bound=window.end) - pl.col("time").clip(window.start)
    use = use.with_columns(seconds=seconds, outgrown=pl.col("estimated") & pl.col("over_capacity"))
    hosts = use.group_by("host").agg(
        guessed=(capacity.count() == 0) | pl.col("outgrown").any(), peak=(busy / pl.col("seconds")).max()
    )
    return (
        use.join(hosts, on="host")
        .with_columns(full=pl.when("guessed").then(pl.col("peak") * pl.col("seconds")).otherwise(capacity))
        .group_by("row", "time")
        .agg(busy.sum(), pl.col("full").sum(), pl.col("guessed").any())
        .filter(pl.col("full") > 0)
    )
