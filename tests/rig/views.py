"""Every place in which an owner can look for a problem."""

from datetime import datetime

from tests.rig.machine import wait_for
from tests.rig.metrics import printed

PUSH = "[status_push]\nevery = '1d'"
ALL_IS_WELL = "Nothing is wrong"


def labels(message):
    return [button["text"] for button in message.buttons]


def make_due(machine, name, at):
    """As if a time of that schedule had come then. The service must be down."""
    moved = machine.rows(
        "UPDATE marks SET value = json_set(value, '$[1]', ?)"
        " WHERE kind = 'next' AND name = ? RETURNING 1",
        *(at, name),
    )
    assert moved, f"no service has seen the schedule of {name}"


def stop(machine, service):
    """Once it has seen its schedules, and has no send under way that it would have to repeat."""
    wait_for(lambda: machine.rows("SELECT 1 FROM marks WHERE kind = 'next'"))
    machine.drain()
    service.kill()
    service.wait()


def shown_everywhere(machine, service, kind, job, *words, is_muted=False):
    """Check that each view has it as the only problem. The settings must hold `PUSH`.

    The terminal's views are read with the service down, and another service is left running.
    """
    stop(machine, service)
    status = machine.json("status")
    [problem] = status["problems"]
    assert (problem["kind"], problem["subject"], problem["muted"]) == (kind, job, is_muted)
    assert datetime.fromisoformat(problem["since"]).tzinfo
    said = f"{job} {kind}", *words
    for text in (problem["text"], *(machine.run(v).stdout for v in ("status", "jobs", "check"))):
        assert all(each in text for each in said), text
        assert ALL_IS_WELL not in text
    assert printed(machine)[f"job_healthy {job}"] == 0

    make_due(machine, "status", 1)
    seen = len(machine.api.messages)
    service = machine.serve()
    push = machine.api.wait_message(f"1 {kind}", *said, after=seen)
    for command in ("/status", "/jobs", "/check"):
        assert not machine.ask(command, f"1 {kind}", *said).text.startswith("✅")
    machine.drain()
    assert len(machine.api.messages) == seen + 4, "the restart has repeated something"
    return push


def shown_nowhere(machine, job):
    assert machine.problems() == []
    assert printed(machine)[f"job_healthy {job}"] == 1
    machine.ask("/status", ALL_IS_WELL)
