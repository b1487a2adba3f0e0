"""Reading a machine's metrics, as Prometheus would."""

import socket

import httpx
from prometheus_client.parser import text_string_to_metric_families


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def get(port, path="/metrics"):
    """None if nothing listens there."""
    try:
        return httpx.get(f"http://127.0.0.1:{port}{path}", trust_env=False, timeout=30)
    except httpx.ConnectError:
        return None


def samples(page):
    """By a metric's name without its prefix, then its labels' values: `runs_total job failed`."""
    found = [
        (" ".join([sample.name.removeprefix("runvigil_"), *sample.labels.values()]), sample.value)
        for family in text_string_to_metric_families(page)
        for sample in family.samples
    ]
    assert len(found) == len(dict(found)), "Prometheus refuses a series that comes twice"
    return dict(found)


def printed(machine):
    done = machine.run("metrics")
    assert (done.returncode, done.stderr) == (0, "")
    return samples(done.stdout)
