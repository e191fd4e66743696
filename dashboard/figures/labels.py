"""Text on bars, where there is room for it, and the names of hosts."""

from collections.abc import Iterable
from functools import lru_cache

import polars as pl

from serfboard.dashboard.components.words import job_name, shortened
from serfboard.dashboard.figures.bands import SET_ASIDE
from serfboard.dashboard.figures.bars import UNMATCHED, fill, reservation_title
from serfboard.dashboard.figures.canvas import Canvas, Part, literal
from serfboard.dashboard.figures.palette import ink_on
from serfboard.dashboard.figures.resources import Resource
from serfboard.dashboard.frame.context import Row

LINE, LETTER = 14, 6.6
"""In pixels: a line of text, and a mean letter."""
_LONGEST_HOST = 20


def bar_labels(
    parts: pl.DataFrame, outages: pl.DataFrame, canvas: Canvas, scale: float, resource: Resource, *, named: bool
) -> tuple[Part, list[Part]]:
    """A trace of the plain labels, and notes for those that need a plate, which take Plotly far longer.

    Where the rows are `named` after the jobs, a bar tells only its size.
    """
    window, colors = canvas.window, canvas.palette
    per_second = canvas.width / (window.end - window.start)
    visible = [pl.col("x0").clip(window.start), pl.col("x1").clip(upper_bound=window.end)]
    room = ((pl.col("x1") - pl.col("x0")) * per_second).alias("room")
    roomy = (
        parts.filter(pl.col("height") * scale >= LINE, pl.col("hue") != UNMATCHED)
        .with_columns(visible)
        .with_columns(room)
        .filter(pl.col("room") >= 44)
        .sort(-pl.col("room"), "top")
        .unique(["job_id", "task_id", "start", "top"], keep="first", maintain_order=True)
    )
    notes: list[Part] = []
    plain: list[tuple[float, float, str, str]] = []
    for row in roomy.head(120).iter_rows(named=True):
        letters, middle = int((row["room"] - 5) / LETTER), row["top"] + row["height"] / 2
        amount = resource.amount(row["total"] if resource.name != "cores" else round(row["total"]))
        lines = _label_lines(row, canvas, amount, letters, two=row["height"] * scale >= 2.6 * LINE)
        if named:
            lines = [amount] if len(amount) <= letters else []
        if not lines:
            continue
        if row["look"] in ("FINISHED", "RUNNING", "REMAINING"):
            ink = ink_on(fill(row["look"], row["hue"], colors))
            plain.append((row["x0"] + 4 / per_second, middle + 1 / scale, "<br>".join(map(literal, lines)), ink))
        else:
            first, _, rest = lines[0].partition(" ") if row["look"] != SET_ASIDE else (lines[0], "", "")
            text = "<br>".join([f"<b>{literal(first)}</b> {literal(rest)}".strip(), *map(literal, lines[1:])])
            plate = {"bgcolor": colors["surface"], "borderpad": 2 if row["height"] * scale > 26 else 0}
            notes.append(canvas.note(text, (row["x0"] + row["x1"]) / 2, middle, "text") | plate)
    for row in outages.with_columns(room).filter(pl.col("height") * scale >= LINE).head(40).iter_rows(named=True):
        if row["room"] > (len(row["text"]) - 7) * LETTER:
            place = {"bgcolor": colors["surface"], "borderpad": 0}
            notes.append(
                canvas.note(row["text"], (row["x0"] + row["x1"]) / 2, row["top"] + row["height"] / 2, "bad") | place
            )
    x, y, texts, inks = ([label[n] for label in plain] for n in range(4))
    trace = {"type": "scatter", "mode": "text", "name": "labels", "textposition": "middle right", "hoverinfo": "skip"}
    return trace | {"x": x, "y": y, "text": texts, "textfont": {"color": inks}}, notes


def _label_lines(row: Row, canvas: Canvas, amount: str, letters: int, *, two: bool) -> list[str]:
    """For each line, the fullest wording that fits."""
    clock = canvas.clock
    if row["look"] == SET_ASIDE:
        wordings = [
            [shortened(reservation_title(row), letters)],
            [f"{clock.time(row['start'])}–{clock.time(row['until'])}"] if row["end"] else [],
        ]
    else:
        job = job_name(row["job_id"], row["task_id"])
        promise = [f"{amount} · {clock.brief(row['start'])}"] if row["look"] == "RESERVING" else []
        wordings = [[f"{job} {row['user'] or ''}".strip(), job], [*promise, amount]]
    lines = [next((text for text in choices if len(text) <= letters), "") for choices in wordings[: 1 + two]]
    return list(filter(None, lines)) if lines[0] else []


def host_label(host: str) -> str:
    return literal(short_host(host))


def label_margin(hosts: Iterable[str]) -> int:
    return text_margin(map(short_host, hosts))


def text_margin(labels: Iterable[str]) -> int:
    """Pixels for the names at a chart's left."""
    return 12 + 7 * max([8, *map(len, labels)])


@lru_cache(2**14)
def short_host(host: str) -> str:
    """Without its domain. Of a long name the end is kept, since that is where hosts differ."""
    name = host if host.replace(".", "").isdigit() else host.partition(".")[0]
    return name if len(name) <= _LONGEST_HOST else f"…{name[1 - _LONGEST_HOST :]}"
