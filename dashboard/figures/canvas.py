"""What all charts share.

Figures are plain dictionaries, since Plotly's classes take longer to check a large one than DuckDB takes to query it.
Time axes are epoch seconds with ticks of our own: a date axis knows no zones, and would fold the hour that repeats.
"""

import html
from dataclasses import dataclass
from typing import Any

from serfboard.dashboard.components.words import Clock
from serfboard.dashboard.figures.palette import Palette
from serfboard.periods import DAY, HOUR, Period

Figure = dict[str, Any]
Part = dict[str, Any]
"""A trace, an axis, a shape or an annotation."""

_TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800)


def literal(text: object) -> str:
    """Plotly reads tags and `%{...}` in text, and users choose the names of jobs."""
    return html.escape(str(text), quote=False).replace("%", "&#37;")


def pattern(shape: str, ink: str, paper: str, size: int = 7, solidity: float = 0.22) -> Part:
    return {"shape": shape, "fgcolor": ink, "bgcolor": paper, "fgopacity": 1, "size": size, "solidity": solidity}


@dataclass(frozen=True)
class Canvas:
    palette: Palette
    clock: Clock
    window: Period
    width: int
    """Roughly, in pixels. It decides how many ticks and labels fit."""

    def figure(self, traces: list[Part], height: int, margin: tuple[int, int, int, int], **layout: Any) -> Figure:
        """The margins are top, right, bottom and left."""
        colors, font = self.palette, {"family": self.palette["font"], "size": 11.5}
        base = {
            "height": height,
            "margin": {**dict(zip("trbl", margin, strict=True)), "autoexpand": False},
            "font": {**font, "color": colors["text-3"]},
            "paper_bgcolor": "rgba(0,0,0,0)",
            "plot_bgcolor": "rgba(0,0,0,0)",
            "showlegend": False,
            "barmode": "overlay",
            "hovermode": "closest",
            "hoverlabel": {
                "bgcolor": colors["surface"],
                "bordercolor": colors["text-3"],
                "font": {**font, "size": 12, "color": colors["text"]},
                "align": "left",
            },
        }
        return {"data": traces, "layout": base | layout}

    def axis(self, **more: Any) -> Part:
        return {
            "gridcolor": self.palette["grid"],
            "zeroline": False,
            "ticks": "",
            "fixedrange": True,
            "ticklabelstandoff": 6,
            "ticklabeloverflow": "allow",  # or Plotly measures each label
        } | more

    def time_axis(self, **more: Any) -> Part:
        ticks = time_ticks(self.window, self.clock, max(2, self.width // 72))
        return (
            self.axis(
                type="linear",
                range=[self.window.start, self.window.end],
                tickvals=list(ticks),
                ticktext=list(ticks.values()),
                tickangle=0,
                ticklabeloverflow="hide past div",
                fixedrange=False,
                showgrid=False,
            )
            | more
        )

    def note(self, text: str, x: float, y: float, color: str = "text-2", **more: Any) -> Part:
        return {"text": text, "x": x, "y": y, "showarrow": False, "font": {"color": self.palette[color]}} | more

    def incomplete(self, since: int | None) -> tuple[list[Part], list[Part]]:
        """The shapes and notes that veil the time from which jobs are missing."""
        if since is None or since >= self.window.end:
            return [], []
        start = max(since, self.window.start)
        veil = {"type": "rect", "x0": start, "x1": self.window.end, "y0": 0, "y1": 1, "yref": "paper", "opacity": 0.4}
        edge = {"type": "line", "x0": start, "x1": start, "y0": 0, "y1": 1, "yref": "paper"}
        label = self.note("Incomplete", self.window.end, 1, "warn", yref="paper", xanchor="right", yanchor="top")
        return [
            veil | {"fillcolor": self.palette["surface"], "line": {"width": 0}},
            edge | {"line": {"color": self.palette["warn"], "width": 1, "dash": "dot"}},
        ], [label | {"bgcolor": self.palette["warn-tint"], "borderpad": 3}]


def time_ticks(window: Period, clock: Clock, most: int) -> dict[int, str]:
    """At most about so many round local times, with their labels."""
    calendar, gap = clock.calendar, (window.end - window.start) / most

    def starts(unit: str) -> list[int]:
        return [part.start for part in calendar.split(window, unit) if part.start >= window.start]

    if gap > 14 * DAY:
        months = next((n for n in (1, 2, 3, 6, 12, 24, 60, 120) if n * 31 * DAY >= gap), 600)
        dated = {at: calendar.local(at) for at in starts("month")}
        return {
            at: f"<b>{day.year}</b>" if day.month == 1 else f"{day:%b}"
            for at, day in dated.items()
            if (day.year * 12 + day.month - 1) % months == 0
        }
    if gap > 12 * HOUR:
        days = starts("day")[:: int(gap // DAY) + 1] if gap <= 4 * DAY else starts("week")[:: 1 + (gap > 7 * DAY)]
        return {at: f"{calendar.local(at):%b} {calendar.local(at).day}" for at in days}
    if gap > _TICK_SECONDS[-1]:
        hours = next(n for n in (1, 2, 3, 4, 6, 12) if n * HOUR >= gap)
        moments, style = [at for at in starts("hour") if calendar.local(at).hour % hours == 0], "%H:%M"
    else:
        step = next(n for n in _TICK_SECONDS if n >= gap)
        first = window.start + (calendar.containing(window.start, "hour").start - window.start) % step
        moments, style = list(range(first, window.end, step)), "%H:%M" if step >= 60 else "%H:%M:%S"
    dated = {at: calendar.local(at) for at in moments}
    return {
        at: f"<b>{day:%a} {day.day}</b>" if f"{day:%H%M%S}" == "000000" else f"{day:{style}}"
        for at, day in dated.items()
    }
