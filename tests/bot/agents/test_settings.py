"""The last good settings, with an agent in them or as an agents' verb has seen them."""

import signal

import pytest

from bot.settings import last_good
from tests.bot.service import test_start
from tests.bot.service.test_start import COLLEAGUE
from tests.bot.settings import test_last_good
from tests.rig.bot_api import OPERATOR
from tests.rig.slips import append

file = test_last_good.file


def test_a_prompt_whose_path_is_changed_to_no_file_is_a_slip_until_that_is_there(file):
    agent = "[actions.fix]\nagent = 'codex'\ncwd = '.'\nprompt = '{}'"
    file.with_name("fix.md").write_text("Fix it.")
    file.write_text(agent.format("fix.md"))
    last_good.load(file)
    file.write_text(agent.format("fxi.md"))
    assert "actions.fix.prompt: there is no file fxi.md" in last_good.load(file).fault.problem
    file.with_name("fxi.md").touch()
    assert last_good.load(file).fault is None


def test_a_running_service_takes_the_good_settings_that_only_a_verb_has_seen(machine):
    machine.configure(operators=[OPERATOR, COLLEAGUE])
    service = machine.serve()
    service.send_signal(signal.SIGSTOP)
    machine.configure()
    machine.run("route", "hello")
    append(machine.file, "oops")
    service.send_signal(signal.SIGCONT)
    machine.api.wait_message("operators removed: 222")
    machine.api.wait_message("not reloaded")


@pytest.mark.parametrize("verb", ["route hello"])
def test_what_a_verb_has_seen_removed_never_comes_back(machine, verb):
    test_start.test_what_a_verb_has_seen_removed_never_comes_back(machine, verb)
