"""What a chart shows, and the process that draws it."""

import pickle
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib.util import find_spec

from actions.base import extras
from actions.base.masking import showable
from actions.base.owner_paths import on_its_own_thread
from actions.base.refusal import Refusal
from actions.jobs.history import History
from bot.texts import history as texts
from bot.texts.message import code
from bot.texts.times import LocalTime

TIMEOUT = 60


@dataclass(frozen=True, slots=True)
class Point:
    at: datetime
    """On the owner's clock, without a zone."""
    seconds: float
    state: str


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    subtitle: str
    points: Sequence[Point]
    usual: float | None


async def as_png(chart: Chart) -> bytes:
    """matplotlib takes a second and much memory, which the service would never give back."""
    if not chart.points:
        raise Refusal("There is nothing to draw", "Ask again when a run of the job has ended.")
    if find_spec("matplotlib") is None:
        raise Refusal(
            "A chart needs matplotlib, which is the extra charts", extras.remedy("charts")
        )
    try:
        drawn = await on_its_own_thread(_draw, chart)
    except subprocess.TimeoutExpired:
        raise Refusal(f"The chart was not drawn within {TIMEOUT} s", "Ask again.") from None
    if drawn.returncode:
        *_, why = f"exit {drawn.returncode}", *drawn.stderr.decode(errors="replace").splitlines()
        remedy = f"matplotlib may be too old. {extras.remedy('charts')}"
        raise Refusal("The chart could not be drawn", remedy, showable(why.partition(":")[0]))
    return drawn.stdout


def _draw(chart: Chart) -> subprocess.CompletedProcess[bytes]:
    argv = [sys.executable, "-P", "-m", "bot.charts.drawing"]
    return subprocess.run(argv, input=pickle.dumps(chart), capture_output=True, timeout=TIMEOUT)


def chart_of(history: History, view: LocalTime) -> Chart:
    points = [
        Point(datetime.fromtimestamp(r.at, view.zone).replace(tzinfo=None), r.seconds, r.state)
        for r in history.latest
    ]
    title = code(history.job.name, 28).text
    return Chart(title, texts.charted(history, view), points, history.usual)
