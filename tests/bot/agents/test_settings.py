"""An agent's settings."""

from bot.settings import last_good
from tests.bot.settings import test_last_good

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
