import re
from copy import copy

import pytest

from actions.runs import questions
from actions.runs.folder import RunFolder
from bot.chat import replies
from tests.bot.chat.cast import CREW, fail_runs, labels
from tests.rig.bot_api import GROUP
from tests.rig.machine import until, wait_for

SPENT = "That button has been used"


def test_buttons_offer_what_was_left_out_and_confirmation_comes_last(machine, api):
    keys = "choices = { site = ['eu', 'us east'], part = ['db', 'web'] }\nconfirm = true"
    machine.action("deploy", "echo '{site}/{part}' >> deployed", keys)
    machine.serve()
    sites = machine.tap(machine.ask("/run", "Which action"), "deploy", "which site?")
    assert labels(sites) == ["eu", "us east"]
    question = machine.tap(machine.tap(sites, "us east", "which part?"), "web", "us east web?")
    assert machine.run_ids() == []
    machine.tap(question, "Yes", "deploy-1 completed")
    assert (machine.home / "deployed").read_text() == "us east/web\n"
    wait_for(lambda: len(api.answers) == 4)


def test_a_confirmation_is_good_once_and_not_after_no_or_five_minutes(machine, serve_here):
    machine.action("deploy", "true", "confirm = true")
    serve_here()
    declined = machine.ask("/run deploy", "Confirm within 5 min")
    stale = copy(declined)
    machine.tap(declined, "No", "Nothing was started")
    machine.tap(stale, "Yes", SPENT)
    late = machine.ask("/run deploy", "Run deploy?")
    machine.rows("UPDATE offers SET made_at = made_at - 301")
    machine.tap(late, "Yes", "That confirmation has expired")
    assert machine.run_ids() == []
    timely = machine.ask("/run deploy", "Run deploy?")
    stale = copy(timely)
    machine.tap(timely, "Yes", "deploy-1 completed")
    machine.tap(stale, "Yes", SPENT)
    wait_for(lambda: declined.buttons == timely.buttons == [])
    assert machine.run_ids() == ["deploy-1"]


def test_stop_log_and_retry(machine, api, serve_here):
    keys = "choices = { part = ['db', 'web'] }\nconfirm = true\nshare_output = 'tail'"
    machine.action("job", "echo on {part}; touch up; sleep 600", keys)
    serve_here()
    card = machine.tap(machine.ask("/run job web", "Run job web?"), "Yes", "job-1 started")
    wait_for((machine.home / "up").exists)
    log = card.buttons[0]["callback_data"]
    machine.tap(card, "Stop", "job-1 cancelled")
    machine.drain()
    stopped = next(message for message in api.messages if "Retry" in labels(message))
    api.press_data(log)
    api.wait_message("job-1 cancelled", "on web")
    question = machine.tap(stopped, "Retry", "Run job web?")
    machine.tap(stopped, "Retry", SPENT)
    machine.tap(question, "Yes", "job-2 started")


def turn(machine, message, label, **sender):
    before = message.text
    machine.api.press(message, label, **sender)
    wait_for(lambda: message.text != before)


def test_more_reaches_every_choice_in_place_and_back_returns(machine, api, serve_here):
    values = [f"customer-{number:02}-{'x' * 25}" for number in range(30)]
    machine.action("job", "true", f"choices = {{ who = {values} }}")
    serve_here()
    question = machine.ask("/run job", "which who?", "more")
    pages = [labels(question)]
    while "More" in pages[-1]:
        turn(machine, question, "More")
        pages.append(labels(question))
    assert [label for page in pages for label in page if label not in ("Back", "More")] == values
    for page in reversed(pages[:-1]):
        turn(machine, question, "Back")
        assert labels(question) == page
    assert api.messages == [question]
    first = copy(question)
    machine.tap(question, values[0], "job-1 completed")
    wait_for(lambda: not question.buttons)
    machine.tap(first, values[1], SPENT)


def test_a_part_of_a_name_offers_every_match_and_starts_nothing(machine, api, serve_here):
    names = [f"backup-{part}" for part in "abcdefghijklmn"]
    for name in [*names, "sync"]:
        machine.action(name, "true", "schedule = '0 0 29 2 *'")
    serve_here()
    for command in ("run", "status", "log", "cancel", "pause", "unpause", "mute", "unmute"):
        offer = machine.ask(f"/{command} Back", "which do you mean?")
        offered = labels(offer)
        turn(machine, offer, "More")
        assert offered + labels(offer) == [*names[:12], "More", *names[12:], "Back"]
    only = machine.ask("/run syn", "which do you mean?")
    assert machine.run_ids() == []
    machine.tap(only, "sync", "sync-1 completed")
    machine.tap(machine.ask("/mute p-c 2h", "which"), "backup-c", "backup-c is muted for 2 h")


def test_a_confirmation_that_runs_out_loses_its_buttons(machine, serve_here, monkeypatch):
    monkeypatch.setattr(replies, "CONFIRM_WITHIN", 2)
    machine.action("deploy", "true", "confirm = true")
    serve_here()
    confirmed = machine.ask("/run deploy", "Run deploy?")
    machine.tap(confirmed, "Yes", "deploy-1 completed")
    ignored = machine.ask("/run deploy", "Run deploy?")
    wait_for(lambda: "not confirmed in time" in ignored.text)
    assert (ignored.buttons, confirmed.buttons, len(confirmed.versions)) == ([], [], 1)


@pytest.mark.parametrize(
    ("how", "outcome"),
    [
        ("colleague", "has its answer: yes"),
        ("terminal", "has its answer: yes"),
        ("cancel", "no longer waits"),
        ("nobody", "no answer in time"),
    ],
)
def test_a_runs_question_loses_its_buttons_however_it_ends(machine, api, serve_here, how, outcome):
    machine.configure(
        "[actions.both]\nsteps = ['ship']", operators=CREW[:2], telegram=f"chat = {GROUP}"
    )
    machine.action("ship", until("go"), "confirm = true")
    serve_here()
    machine.run("run", "both")
    question = api.wait_message("Run it?")
    match how:
        case "colleague":
            api.press(question, "Yes", user=CREW[1])
        case "terminal":
            machine.run("answer", "both-1", "yes")
        case "cancel":
            machine.run("cancel", "both-1")
        case "nobody":  # What the driver does when the time is up.
            [(asked,)] = machine.rows("SELECT episode FROM outbox WHERE kind = 'question'")
            questions.leave_answer(RunFolder.of(machine.state, 1), asked, questions.TOO_LATE)
    wait_for(lambda: outcome in question.text)
    assert question.buttons == []


async def test_more_pages_through_the_status(machine, store, serve_here):
    names = [f"job{number}" for number in range(12)]
    for name in names:
        machine.action(name, "exit 3")
        await fail_runs(store, 1, name)
    serve_here()
    machine.api.wait_message("12 runs failed")
    status = machine.ask("/status", "12 failing", "more")
    pages = [status.text]
    while "More" in labels(status):
        turn(machine, status, "More")
        pages.append(status.text)
    assert sorted(re.findall(r"(job\d+) failing", "".join(pages))) == sorted(names)
    machine.tap(status, labels(status)[0], "failed: exit 3", "transcript")
    turn(machine, status, "Back")
    assert status.text == pages[-2]
    listing = machine.ask("/jobs", "12 jobs")
    turn(machine, listing, "More")
    assert labels(listing)[-1] == "Back"


def test_forged_data_starts_nothing(machine, api, serve_here):
    machine.action("job", "true")
    serve_here()
    forgeries = ["run job", "self-test", "more 0 run job", "check --mark-failed", "extend 1"]
    forgeries += ["", "more 5", "more -1 status", "key ", "key %", f"key {'0' * 24}", "log \ud83d"]
    for data in forgeries:
        api.press_data(data)
    machine.drain()
    assert len(api.matching("🚫")) == len(api.messages) == len(forgeries)
    assert machine.run_ids() == []
