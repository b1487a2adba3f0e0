"""The chart of a job's history, for chat and terminal alike."""

from datetime import datetime

from actions.jobs.history import History
from bot.charts.chart import Chart, Point
from bot.texts import history as texts
from bot.texts.message import code
from bot.texts.times import LocalTime


def chart_of(history: History, view: LocalTime) -> Chart:
    points = [
        Point(datetime.fromtimestamp(r.at, view.zone).replace(tzinfo=None), r.seconds, r.state)
        for r in history.latest
    ]
    title = code(history.job.name, 28).text
    return Chart(title, texts.charted(history, view), points, history.usual)
