import re

from tests.bot.chat.cast import fail_runs, labels
from tests.rig.machine import wait_for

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
    machine.tap(declined, "No", "Nothing was started")
    machine.tap(declined, "Yes", SPENT)
    late = machine.ask("/run deploy", "Run deploy?")
    machine.rows("UPDATE offers SET made_at = made_at - 301")
    machine.tap(late, "Yes", "That confirmation has expired")
    assert machine.run_ids() == []
    timely = machine.ask("/run deploy", "Run deploy?")
    machine.tap(timely, "Yes", "deploy-1 completed")
    machine.tap(timely, "Yes", SPENT)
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


def test_more_reaches_every_choice_and_leaves_the_first_page_usable(machine, serve_here):
    values = [f"customer-{number:02}-{'x' * 25}" for number in range(30)]
    machine.action("job", "true", f"choices = {{ who = {values} }}")
    serve_here()
    pages = [machine.ask("/run job", "which who?", "more")]
    while "More" in labels(pages[-1]):
        pages.append(machine.tap(pages[-1], "More", "which who?"))
    assert [label for page in pages for label in labels(page) if label != "More"] == values
    machine.tap(pages[0], values[0], "job-1 completed")
    machine.tap(pages[0], values[1], SPENT)


async def test_more_pages_through_the_status(machine, store, serve_here):
    names = [f"job{number}" for number in range(12)]
    for name in names:
        machine.action(name, "exit 3")
        await fail_runs(store, 1, name)
    serve_here()
    machine.api.wait_message("12 runs failed")
    first = machine.ask("/status", "12 failing", "and 4 more")
    shown = first.text
    second = machine.tap(first, "More", "12 failing")
    assert sorted(re.findall(r"job\d+", shown + second.text)) == sorted(names)
    machine.tap(second, labels(second)[0], "failed: exit 3", "transcript")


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
