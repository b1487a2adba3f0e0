"""The offers of a branch that has cautions, or is not cleared."""

import pytest

from tests.bot.chat.cast import labels
from tests.rig.cautions import CHEAT, QUOTE, UNDONE, amend


@pytest.fixture
def result(machine, site, cycle):
    """Runs `job`, adds to its report, and returns its card. `open-pr` fails until `online`."""

    def run(keys="", **report):
        (machine.home / "polish.md").write_text("do: cp a polished")
        polish = "agent = 'codex'\nprompt = 'polish.md'\ncwd = 'site'\naccess = 'write'"
        offers = "share_output = 'file'\noffer = ['open-pr', 'polish']"
        cycle(f"{offers}\n[actions.polish]\n{polish}\noffer = ['open-pr']")
        machine.action("open-pr", "test -e ~/online", keys)
        machine.api.flood_control = False
        assert machine.run("run", "job", "--wait").returncode == 0
        amend(machine, "job-1", **report)
        machine.serve()
        return machine.api.wait_message("job-1 completed", "1 file changed")

    return run


def started(machine):
    return [each for each in machine.run_ids() if each.startswith("open-pr")]


@pytest.mark.parametrize("keys", ["", "confirm = true"])
def test_an_offer_and_its_retry_each_ask_once_and_name_the_caution(machine, result, keys):
    card = result(keys, cautions=[CHEAT])
    assert card.text.startswith("⚠️ job-1 completed (tests-changed)")
    assert "✅" not in card.text
    assert {QUOTE, "test_app.py"} <= {*card.code()}
    question = machine.tap(card, "open-pr", "on the branch of job-1?", "tests-changed", "test_app")
    assert not started(machine)
    machine.tap(question, "Yes, run it", "open-pr-5 failed")
    machine.touch("online")
    again = machine.tap(machine.ask("/status 5", "transcript"), "Retry", "tests-changed")
    assert started(machine) == ["open-pr-5"]
    machine.tap(again, "Yes, run it", "open-pr-6 completed")


def test_a_later_runs_caution_counts_and_voids_an_earlier_yes(machine, result):
    card = result(cautions=[UNDONE])
    early = machine.tap(card, "open-pr", "not-done")
    machine.tap(machine.tap(card, "polish", "not-done"), "Yes", "polish-5", "1 file changed")
    amend(machine, "polish-5", cautions=[CHEAT])
    machine.tap(early, "Yes", "There is a new caution", "void")
    for run in ("job-1", "polish-5"):
        shown = machine.ask(f"/status {run}", f"{run} completed", "transcript")
        machine.tap(shown, "open-pr", "cautions: tests-changed, not-done")
    assert not started(machine)


def test_nothing_is_offered_on_a_branch_that_is_not_cleared(machine, result):
    card = result(is_cleared=False)
    assert labels(card) == ["Diff", "Answer", "Plan", "Log", "Discard"]
    assert "Nothing is offered" in card.text


def test_the_latest_check_of_a_branch_decides_for_old_buttons_too(machine, result):
    card = result(is_cleared=True)
    machine.tap(card, "open-pr", "open-pr-5 failed")
    machine.tap(card, "polish", "polish-6", "1 file changed")
    old = [machine.ask(f"/status {n}", "transcript") for n in (1, 5)]
    amend(machine, "polish-6", is_cleared=False)
    for message, label in zip(old, ("open-pr", "Retry"), strict=True):
        machine.tap(message, label, "The branch of polish-6 may hold a secret", "discard it")
    for number in (1, 5, 6):
        shown = machine.ask(f"/status {number}", "Nothing is offered")
        assert not {"open-pr", "polish", "Retry"} & {*labels(shown)}
    assert started(machine) == ["open-pr-5"]
