"""The figures as Prometheus's metrics. Dashboards and rules depend on these names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from bot.metrics.measuring import Figures
from bot.views import Gauge

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def page(figures: Figures) -> bytes:
    registry = CollectorRegistry()
    registry.register(_FiguresCollector(figures))
    return generate_latest(registry)


@dataclass(eq=False)
class _FiguresCollector(Collector):
    figures: Figures

    def collect(self) -> Iterator[Metric]:
        yield from map(_family, _of_the_jobs(self.figures))
        yield _runs_total(self.figures)
        yield from map(_family, _of_the_service(self.figures))
        yield from map(_family, self.figures.of_features)


def _of_the_jobs(figures: Figures) -> Iterator[Gauge]:
    yield Gauge("job_healthy", "0 if it is failing, flapping or late, else 1.", figures.healthy)
    meaning = "When its latest completed run ended."
    yield Gauge("job_last_success_timestamp_seconds", meaning, figures.last_success_at)
    meaning = "How long its latest completed or failed run took."
    yield Gauge("job_last_duration_seconds", meaning, figures.last_duration)


def _of_the_service(figures: Figures) -> Iterator[Gauge]:
    yield Gauge("runs_going", "Runs that are under way.", figures.runs_going)
    yield Gauge("runs_waiting", "Runs that wait for their turn.", figures.runs_waiting)
    meaning = "Unmuted messages that are yet to be sent."
    yield Gauge("messages_waiting", meaning, figures.messages_waiting)
    if figures.last_good_poll is not None:
        meaning = "When Telegram last answered a poll, or 0 if it never has."
        yield Gauge("last_good_poll_timestamp_seconds", meaning, figures.last_good_poll)


def _runs_total(figures: Figures) -> Metric:
    total = CounterMetricFamily(
        "runvigil_runs_total", "Runs that have ended, pruned ones too.", labels=["name", "state"]
    )
    for name, counts in sorted(figures.totals.items()):
        for state, count in counts.items():
            total.add_metric([name, state], count)
    return total


def _family(gauge: Gauge) -> Metric:
    metric = f"runvigil_{gauge.name}"
    if not isinstance(gauge.value, Mapping):
        return GaugeMetricFamily(metric, gauge.meaning, gauge.value)
    family = GaugeMetricFamily(metric, gauge.meaning, labels=["name"])
    for name, value in sorted(gauge.value.items()):
        family.add_metric([name], value)
    return family
