"""The figures as Prometheus's metrics. Dashboards and rules depend on these names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from bot.metrics.measuring import Figures

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def page(figures: Figures) -> bytes:
    registry = CollectorRegistry()
    registry.register(_FiguresCollector(figures))
    return generate_latest(registry)


@dataclass(eq=False)
class _FiguresCollector(Collector):
    figures: Figures

    def collect(self) -> Iterator[Metric]:
        yield from _of_the_jobs(self.figures)
        yield from _of_the_service(self.figures)
        if online := self.figures.of_features.machines_online:
            yield _by_name("runvigil_machine_online", "0 if it is silent, else 1.", online)


def _of_the_jobs(figures: Figures) -> Iterator[Metric]:
    yield _by_name(
        "runvigil_job_healthy", "0 if it is failing, flapping or late, else 1.", figures.healthy
    )
    yield _by_name(
        "runvigil_job_last_success_timestamp_seconds",
        "When its latest completed run ended.",
        figures.last_success_at,
    )
    yield _by_name(
        "runvigil_job_last_duration_seconds",
        "How long its latest completed or failed run took.",
        figures.last_duration,
    )
    total = CounterMetricFamily(
        "runvigil_runs_total", "Runs that have ended, pruned ones too.", labels=["name", "state"]
    )
    for name, counts in sorted(figures.totals.items()):
        for state, count in counts.items():
            total.add_metric([name, state], count)
    yield total


def _of_the_service(figures: Figures) -> Iterator[Metric]:
    added = figures.of_features
    for name, meaning, value in (
        ("runs_going", "Runs that are under way.", figures.runs_going),
        ("runs_waiting", "Runs that wait for their turn.", figures.runs_waiting),
        ("messages_waiting", "Unmuted messages that are yet to be sent.", figures.messages_waiting),
        (
            "last_good_poll_timestamp_seconds",
            "When Telegram last answered a poll, or 0 if it never has.",
            figures.last_good_poll,
        ),
        ("ledger_entries_open", "Open ledger entries, stalled ones too.", added.entries_open),
        ("ledger_entries_stalled", "Ledger entries that are stalled.", added.entries_stalled),
    ):
        if value is not None:
            yield GaugeMetricFamily(f"runvigil_{name}", meaning, value)


def _by_name(metric: str, meaning: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(metric, meaning, labels=["name"])
    for name, value in sorted(values.items()):
        gauge.add_metric([name], value)
    return gauge
