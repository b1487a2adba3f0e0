"""`openclaw verify`, against a gateway and a probe that answer as the real ones were seen to."""

import json
from pathlib import Path

import pytest

from actions.openclaw import config
from bot.openclaw import verify
from tests.actions.openclaw import linked_agents
from tests.actions.openclaw.gateway import SESSION, model_failures, words

MAIN = "agent:main:main"


@pytest.fixture(autouse=True)
def agents(machine, gateway):
    return linked_agents.install(machine, gateway)


def probe_prints(stand_ins, capture):
    stand_ins.write("openclaw", f"cat {Path(__file__).with_name('captures')}/{capture}.json")


def test_each_linked_pair_is_tried_after_the_cost_is_told(machine, gateway, runvigil):
    gateway.turns = {SESSION: [words("received")], MAIN: model_failures()[:1]}
    done = runvigil("--config", machine.file, "openclaw", "verify")
    cost, there, back, _, slow, *_ = done.stdout.splitlines()

    assert cost.startswith("This will spend about 5 model calls")
    assert there.startswith("ok       main → worker: arrived as [main], and was answered")
    assert back.startswith("error    worker → main: main's turn failed")
    assert "its result reached main" in slow
    assert done.returncode == 1
    assert [text.split()[0] for text in gateway.sends] == ["[main]", "[worker]"] * 2


@pytest.mark.parametrize("fault", ["cannot be reached", "refuses the token"])
def test_with_no_gateway_only_the_probes_run(machine, gateway, runvigil, stand_ins, fault):
    gateway.faults["sessions_history"] = "wrong-token"
    if fault == "cannot be reached":
        gateway.close()
    probe_prints(stand_ins, "probe")
    flags = ("--probe", "--json", "--agents", "main,forge")
    done = runvigil("--config", machine.file, "openclaw", "verify", *flags)
    findings = json.loads(done.stdout)["findings"]
    assert [(each["level"], each["text"]) for each in findings] == [
        ("ok", "main: fake/fake-model ok"),
        ("ok", "worker: fake/fake-model ok"),
        ("error", f"The gateway {fault}"),
    ]
    assert machine.run_ids() == []


@pytest.mark.parametrize(
    ("capture", "level", "text"),
    [
        ("probe-server-down", "error", "main: fake/fake-model timeout"),
        ("probe-gateway-running", "warning", "OpenClaw probes no model while its gateway runs"),
        ("nothing", "error", "main: the probe gave no result"),
    ],
)
async def test_a_probe_is_judged_by_its_results(stand_ins, agents, capture, level, text):
    probe_prints(stand_ins, capture)
    [found] = [each async for each in verify.probes(config.read(agents), ["main"])]
    assert (found.level, found.text) == (level, text)


async def test_agents_with_no_link_are_not_called_verified(app, agents):
    routes = verify.linked_routes(app, config.read(agents), ["main", "loner"])
    [found] = [each async for each in verify.relays_on(app, routes, 1)]
    assert (found.level, found.text) == ("error", "No two agents are linked")


def test_named_agents_that_are_not_linked_are_refused(machine, runvigil):
    done = runvigil("--config", machine.file, "openclaw", "verify", "--agents", "main,worker,loner")
    assert (done.returncode, "main and loner are not linked" in done.stderr) == (2, True)
