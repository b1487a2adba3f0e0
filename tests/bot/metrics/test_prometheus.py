"""With the real programs, from Debian's package `prometheus`."""

import os
import re
import shutil
import subprocess

import pytest

from tests.bot.fleet.rig import Fleet, needs_the_server
from tests.rig.machine import wait_for
from tests.rig.metrics import free_port, get, printed, samples
from tests.test_docs import ROOT, examples

RULES = ROOT / "docs/guides/alert-rules.yml"


@pytest.fixture(autouse=True)
def _installed():
    if not (shutil.which("prometheus") and shutil.which("promtool")):
        give_up = pytest.fail if os.environ.get("REQUIRE_PROMETHEUS") else pytest.skip
        give_up("Prometheus is not installed: apt-get install prometheus")


@pytest.fixture
def prometheus(tmp_path):
    """Starts one with the docs' settings and rules, and gives a function that asks its API."""
    started = []

    def start(target):
        [scraping] = examples(ROOT / "docs/guides/metrics.md", "yaml")
        (tmp_path / "prometheus.yml").write_text(
            "global: {scrape_interval: 500ms, evaluation_interval: 500ms}\n"
            f"rule_files: ['{RULES}']\n{scraping.replace('9464', str(target))}"
        )
        port = free_port()
        flags = "--config.file=prometheus.yml", "--storage.tsdb.path=data"
        command = ["prometheus", *flags, f"--web.listen-address=127.0.0.1:{port}"]
        started.append(subprocess.Popen(command, cwd=tmp_path))
        wait_for(lambda: (ready := get(port, "/-/ready")) and ready.is_success)
        return lambda path: get(port, f"/api/v1/{path}").json()["data"]

    yield start
    for process in started:
        process.kill()
        process.wait()


def promtool(*args, stdin=""):
    done = subprocess.run(["promtool", *args], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_promtool_accepts_the_metrics_and_the_rules_which_name_only_those(machine):
    promtool("check", "metrics", stdin=machine.run("metrics").stdout)
    machine.action("backup", "true")
    machine.run("run", "backup", "--wait")
    page = machine.run("metrics").stdout

    promtool("check", "metrics", stdin=page)
    promtool("check", "rules", RULES)
    in_the_rules = set(re.findall(r"runvigil_(\w+)", RULES.read_text()))
    assert in_the_rules <= {key.split()[0] for key in samples(page)}


def test_prometheus_scrapes_the_service_and_fires_for_a_job_while_it_fails(machine, prometheus):
    machine.configure(f"[metrics]\nlisten = '127.0.0.1:{(port := free_port())}'")
    machine.action("backup", "test -e fixed")
    machine.action("other", "true")
    ask = prometheus(port)
    machine.serve()

    def firing():
        labels = [
            alert["labels"] for alert in ask("alerts")["alerts"] if alert["state"] == "firing"
        ]
        return [(each["alertname"], each.get("name")) for each in labels]

    wait_for(lambda: len(ask("query?query=runvigil_job_healthy==1")["result"]) == 2)
    assert firing() == []
    machine.ask("/run backup", "failed")
    assert wait_for(firing) == [("RunvigilJobUnhealthy", "backup")]
    machine.touch("fixed")
    machine.ask("/run backup", "completed")
    wait_for(lambda: not firing())
    assert {rule["health"] for rule in ask("rules")["groups"][0]["rules"]} == {"ok"}


def set_off(ask):
    """The rules that fire or are pending, at an evaluation that has seen a scrape."""
    wait_for(lambda: ask("query?query=runvigil_runs_going")["result"])
    evaluations = set()  # The last one, one that may have begun before the scrape, and another.
    wait_for(
        lambda: evaluations.add(ask("rules")["groups"][0]["lastEvaluation"]) or len(evaluations) > 2
    )
    return [alert["labels"]["alertname"] for alert in ask("alerts")["alerts"]]


@needs_the_server
def test_a_healthy_machine_of_a_fleet_sets_off_no_rule(machine, prometheus):
    with Fleet(machine) as fleet:
        fleet.serve()
        web1 = fleet.join("web1")
        web1.configure(f"[metrics]\nlisten = '127.0.0.1:{(port := free_port())}'")
        fleet.start("web1", web1)
        assert set_off(prometheus(port)) == []


def test_an_alert_that_a_mute_holds_back_sets_off_no_rule(machine, api, prometheus):
    port = free_port()
    machine.configure(f"[metrics]\nlisten = '127.0.0.1:{port}'")
    machine.serve()
    machine.ask("/mute 2h", "Everything is muted")
    machine.drain()
    machine.run("exec", "--id", "once", "--", "false")  # It is no job, and so has no health.
    assert printed(machine)["messages_waiting"] == 0
    ask = prometheus(port)
    assert set_off(ask) == []
    api.go_down()
    machine.run("unmute")
    wait_for(lambda: set_off(ask) == ["RunvigilMessagesStuck"])
    assert printed(machine)["messages_waiting"] == 2  # With the note of who has unmuted.
