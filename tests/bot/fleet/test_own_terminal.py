"""A verb at the hub's terminal answers as it does at the machine's own."""

import re

import pytest

from actions.runs.folder import transcript_path
from tests.bot.fleet.rig import needs_the_server
from tests.bot.fleet.test_interface import started
from tests.released import commands

pytestmark = needs_the_server

WITHHELD = "command", "prompt_template", "worktree", "session_id", "write_scope", "last_step"
"""Fields that are null at the hub."""
ONLY_AT_THE_HUB = "machine", "cause", "records_left_out", "jobs_left_out", "sessions_left_out"


def answers(*where):
    """Less the audit's lines, and with a machine's name taken off its actions."""
    lines = commands.verb_answers(*where)
    return {line.replace("= web1:", "= ") for line in lines if line.startswith(("exit", "json"))}


def without(lines, fields, rest):
    return sorted(line for line in lines if not re.search(rf"\.({'|'.join(fields)}){rest}$", line))


@pytest.fixture
def web1(fleet):
    fleet.serve()
    return started(fleet, "web1")


def test_each_verb_has_the_same_fields_and_exit_status(fleet, web1):
    twin = started(fleet, "twin")
    at_the_hub, at_home = answers(fleet.hub, web1, "web1"), answers(twin, twin)
    lacking = without(at_home - at_the_hub, WITHHELD, r" is \w+")
    added = without(at_the_hub - at_home, ONLY_AT_THE_HUB, r"( is \w+)?")
    assert not lacking + added, "\n".join(["The hub lacks:", *lacking, "It adds:", *added])


def test_the_flags_that_narrow_an_answer_work_for_a_machine(fleet, web1):
    for action in ("good --wait", "good --wait", "bad --wait", "long", "publish --yes"):
        web1.run("run", *action.split())

    def listed(terminal, verb):
        return [each["run_id"] for each in terminal.json(verb)["records"]]

    for at_the_hub, at_home, expected in [
        ("status web1 --limit 1", "status --limit 1", {"long-4", "publish-5", "bad-3"}),
        ("status web1 --open-only", "status --open-only", {"long-4", "publish-5"}),
        ("status --id web1:good-1", "status --id good-1", {"good-1"}),
        ("check web1", "check", {"long-4", "publish-5"}),
        ("check web1 --id long-4", "check --id long-4", {"long-4"}),
        ("history web1:good", "history good", {"good-1", "good-2"}),
        ("history web1:good --limit 1", "history good --limit 1", {"good-2"}),
    ]:
        own = listed(web1, at_home)
        assert {*own} == expected, at_home
        assert listed(fleet.hub, at_the_hub) == [f"web1:{each}" for each in own], at_the_hub


def test_a_transcript_that_is_gone_is_refused_as_at_home(fleet, web1):
    web1.run("run", "good", "--wait")
    (web1.state / transcript_path(1)).unlink()
    for done in (web1.run("log", "good-1"), fleet.hub.run("log", "web1:good-1")):
        assert (done.returncode, "is gone" in done.stderr) == (2, True)
