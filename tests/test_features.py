"""What holds for every feature: whoever does not use it never loads it, and viewers only look."""

import json
from pathlib import Path

import pytest

from actions.features import FEATURES
from bot.commands.contract import Command
from bot.commands.dispatch import declared, only_looks
from tests.rig.installation import PACKAGES, Installation

# It works whatever the interpreter's flags are, which a variable or a site hook would not.
TELL_OF_THE_IMPORT = """
import json, sys, traceback
with open({log!r}, "a") as _log:
    _files = [each.filename for each in traceback.extract_stack()[:-1]]
    _ours = [file.removeprefix({root!r}) for file in _files if file.startswith({root!r})]
    print(json.dumps([__name__, [*dict.fromkeys(_ours)]]), file=_log)
"""


@pytest.fixture
def loaded(machine):
    """Installs a copy whose features tell of their import. Gives each, with what imported it."""
    root, log = Installation(machine).packages, machine.home / "imports"
    log.touch()
    for name in FEATURES:
        files = [
            root / each / end for each in PACKAGES for end in (f"{name}.py", f"{name}/__init__.py")
        ]
        assert any(file.exists() for file in files), name
        for file in filter(Path.exists, files):
            told = TELL_OF_THE_IMPORT.format(log=str(log), root=f"{root}/")
            file.write_text(file.read_text() + told)

    def read():
        found = map(json.loads, log.read_text().splitlines())
        return sorted({f"{name}, by {' → '.join(importers)}" for name, importers in found})

    return read


@pytest.fixture
def _plain_actions(machine):
    machine.action("plain", "true")
    machine.action("proved", "echo saved", "proof.output = 'saved'")  # It has a driver.
    machine.action("bad", "exit 3")


@pytest.mark.usefixtures("_plain_actions")
def test_the_four_verbs_and_a_plain_action_load_no_feature(machine, loaded):
    assert machine.run("run", "bad", "--wait").returncode == 3
    for verb in ("run plain --wait", "run proved --wait", "self-test", "failure-test"):
        assert machine.run(*verb.split()).returncode == 0
    for verb in ("status", "status plain", "check"):
        assert machine.run(*verb.split()).returncode == 0
        assert machine.json(verb)["exit_code"] == 0
    assert not loaded(), "\n".join(loaded())


@pytest.mark.usefixtures("_plain_actions")
def test_the_service_answers_them_and_loads_no_feature(machine, loaded):
    machine.api.flood_control = False
    machine.serve()
    machine.ask("/self_test", "self-test passed")
    machine.ask("/failure_test", "failure-test passed")
    machine.ask("/run", "Which action")
    machine.ask("/run plain", "plain-4 completed")
    machine.ask("/run proved", "proved-5 completed")
    machine.ask("/run bad", "bad-6 failed")
    machine.ask("/status", "1 failing")
    machine.ask("/check", "0 newly failed")
    machine.drain()
    assert not loaded(), "\n".join(loaded())


def test_a_feature_that_is_used_is_seen_to_load_in_each_process(machine, loaded):
    (machine.home / "site").mkdir()
    (machine.home / "task.md").write_text("Say so.")
    machine.configure(
        "[agents.mine]\ncommand = ['echo', 'Done.']\n"
        "[actions.ask]\nagent = 'mine'\nprompt = 'task.md'\ncwd = 'site'"
    )
    assert machine.json("run ask --wait")["failure_reason"] is None
    for process in ("bot/__main__.py", "actions/driver/__main__.py"):
        assert any(line.startswith(f"actions.agents, by {process}") for line in loaded()), loaded()


def test_a_command_is_closed_to_viewers_unless_it_says_otherwise():
    assert not Command("new").only_looks
    open_to_them = {each.name for each in declared() if only_looks([each.name, "word"])}
    about_jobs = {"status", "jobs", "history", "chart", "log", "transcript", "document"}
    assert open_to_them == {*about_jobs, "work", "machines", "look-on", "help", "start"}
