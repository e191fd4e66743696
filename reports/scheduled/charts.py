"""Draws a report's charts. No user's text goes into them: the legend is set as text, beside the picture."""

import io
import threading

from serfboard.reports.scheduled.content import Chart

_QUIET, _GRID = "#616a7b", "#eceef3"
_DRAWING = threading.Lock()  # Matplotlib shares its fonts between threads


def draw(chart: Chart, format: str) -> bytes:
    """As `svg` or `png`."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter, MaxNLocator

    with _DRAWING:
        figure = Figure(figsize=(6.7, 1.9))
        figure.subplots_adjust(left=0.075, right=0.995, top=0.95, bottom=0.12)
        axes = figure.subplots()
        steps = range(len(chart.labels))
        tops = [0.0] * len(steps)
        for series in chart.series:
            axes.bar(steps, series.values, 0.82, bottom=tops, color=series.color, linewidth=0)
            tops = [top + value for top, value in zip(tops, series.values, strict=True)]
        if chart.line:
            axes.plot(steps, chart.line.values, color=chart.line.color, linewidth=1, linestyle="--")
            tops += chart.line.values
        every = -(-len(steps) // 11)
        axes.set_xticks(steps[::every], chart.labels[::every])
        axes.set_xlim(-0.6, len(steps) - 0.4)
        axes.set_ylim(0, (max(tops) or 1) * (1.001 if chart.fractions else 1.04))
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value, chart.fractions)))
        axes.tick_params(length=0, labelsize=7, colors=_QUIET)
        axes.grid(axis="y", color=_GRID, linewidth=0.6)
        axes.set_axisbelow(True)
        axes.spines[:].set_visible(False)
        out = io.BytesIO()
        figure.savefig(out, format=format, dpi=200, metadata={"Date": None} if format == "svg" else None)
    return out.getvalue()


def _tick(value: float, fraction: bool) -> str:
    if fraction:
        return f"{value * 100:g}%"
    return f"{value / 1e6:g} M" if value >= 1e6 else f"{value:,g}"
