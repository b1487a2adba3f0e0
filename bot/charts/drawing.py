"""Reads a `Chart` on stdin, and writes its picture to stdout."""

import pickle
import sys
from datetime import timedelta
from typing import Any

import matplotlib
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from actions.base.durations import HOUR, MINUTE, worded
from bot.charts.chart import Chart

# A phone shows a photo about 300 points wide, so at this size a point here is a point there.
_INCHES = 4.2, 3.6
_DPI = 300
_CROWDED_FROM = 80

# They differ in shape too, for those who cannot tell red from green.
_MARKS: dict[str, dict[str, Any]] = {
    "completed": {"label": "passed", "marker": "o", "color": "#2b7bba"},
    "cancelled": {"label": "cancelled", "marker": "s", "color": "#999999"},
    "failed": {"label": "failed", "marker": "X", "color": "#d62020"},
}


def draw(chart: Chart) -> Figure:
    matplotlib.rcdefaults()
    matplotlib.rcParams.update({"font.size": 11, "text.parse_math": False})
    figure = Figure(figsize=_INCHES, dpi=_DPI, layout="constrained")
    figure.suptitle(chart.title, fontsize=13, fontweight="bold")
    axes: Any = figure.subplots()
    axes.set_title(chart.subtitle, fontsize=11)
    _plot_the_runs(axes, chart)
    _label_the_times(axes, chart)
    figure.legend(
        loc="outside lower center",
        ncols=2 if len(axes.get_lines()) > 3 else 3,
        frameon=False,
        columnspacing=1,
        handlelength=1.2,
        handletextpad=0.4,
    )
    return figure


def _plot_the_runs(axes: Any, chart: Chart) -> None:
    longest = max(point.seconds for point in chart.points)
    unit, size = next(
        (unit, size)
        for unit, size in (("h", HOUR), ("min", MINUTE), ("s", 1))
        if longest >= 2 * size or size == 1
    )
    dot = 3 if len(chart.points) >= _CROWDED_FROM else 6
    for state, mark in _MARKS.items():
        if points := [point for point in chart.points if point.state == state]:
            times, heights = [p.at for p in points], [p.seconds / size for p in points]
            weight = dot + 3 * (state == "failed")
            axes.plot(times, heights, ls="", ms=weight, mew=0, clip_on=False, zorder=3, **mark)
    if chart.usual is not None:
        label = f"usually {worded(chart.usual)}"
        axes.axhline(chart.usual / size, color="#333333", ls="--", lw=1, zorder=4, label=label)
    axes.set_ylim(0, 1.1 * max(longest, chart.usual or 0, 0.01) / size)
    axes.locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10])
    axes.yaxis.set_major_formatter(lambda value, _: f"{value:g} {unit}" if value else "0")
    axes.grid(axis="y", color="#e4e4e4")
    axes.spines[["top", "right"]].set_visible(False)


def _label_the_times(axes: Any, chart: Chart) -> None:
    times = [point.at for point in chart.points]
    margin = max((max(times) - min(times)) / 20, timedelta(seconds=3))
    axes.set_xlim(min(times) - margin, max(times) + margin)
    ticks = AutoDateLocator(minticks=2, maxticks=4)
    forms = ["%Y", "%b", "%-d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
    at_zero = ["", "%Y", "%-d %b", "%-d %b", "%H:%M", "%H:%M:%S"]
    axes.xaxis.set_major_locator(ticks)
    axes.xaxis.set_major_formatter(
        ConciseDateFormatter(ticks, formats=forms, zero_formats=at_zero, show_offset=False)
    )


if __name__ == "__main__":
    draw(pickle.load(sys.stdin.buffer)).savefig(sys.stdout.buffer, format="png")
