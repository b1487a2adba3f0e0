import subprocess

from actions.ledger import operations, polling
from bot.ledger import views
from tests.actions.openclaw.gateway import HANG, SESSION
from tests.rig.bot_api import ErrorPage
from tests.rig.machine import wait_for


async def test_supervision_walks_every_code_through_a_restart_of_the_service(
    machine, work, repository
):
    async def look():
        return (await polling.check_now(work.context, "job")).code

    def check_now(code):
        """Age the last check, so that it is the service that makes the next."""
        machine.rows("UPDATE work SET supervision = json_set(supervision, '$.checked_at', 1)")
        wait_for(lambda: machine.rows("SELECT 1 FROM work WHERE supervision LIKE ?", f'%"{code}"%'))

    def all_is_sent():
        wait_for(lambda: not machine.rows("SELECT 1 FROM work_errands"))

    machine.action("poke", "cat >> nudges", "overlap = true")
    await work.start(repository.watch)
    await operations.supervise(work.context, "job", "hybrid", ["file", "version"], 3, 600, "poke")
    machine.run("work", "promise", "job", "--goal", "the page", "--deliverable", "a commit")
    service = machine.serve()
    assert machine.json("work look", "job")["code"] == "A"
    repository.commit_file("page.md", "The page.")
    assert await look() == "P"
    repository.commit_file("app.py", 'version = "1.1.0"\nprint("hello")\n')
    assert [await look(), await look()] == ["W", "R1"]
    all_is_sent()
    check_now("R2")
    all_is_sent()
    service.kill()
    service.wait()
    machine.serve()
    assert await look() == "R3"
    all_is_sent()
    check_now("E4")
    machine.api.wait_message("task: job", "no progress in 4 checks")
    nudges = machine.home / "nudges"
    wait_for(lambda: "E4" in nudges.read_text())
    assert await look() == "E4"
    repository.commit_file("page.md", "The whole page.")
    assert await look() == "P"
    await work.update(state="completed")
    machine.api.wait_message("task: job", "result: success", "evidence: commit:")
    machine.drain()
    codes = sorted(line.split(" | ")[1] for line in nudges.read_text().splitlines())
    assert codes == ["E4", "R1", "R2", "R3"]
    assert len(machine.api.messages) == 2


async def test_the_ledger_shows_in_chat_only_once_it_is_used(machine, work):
    machine.serve()
    assert "/work" not in machine.ask("/help all", "/status").text
    assert "work" not in machine.ask("/status", "0 running").text
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        await work.start(f"pid:{process.pid}", target="/run deploy")
    alert = machine.api.wait_message("job stalled", "cannot be found", "advice: Take it over")
    assert "/run deploy" in alert.code()
    machine.tap(alert, "Details", "job stalled", "updated")
    machine.tap(machine.ask("/status", "work: 1 stalled: job"), "Work", "job stalled")
    machine.ask("/work JOB", "job stalled")
    machine.ask("/work nope", "No such ledger entry")
    machine.ask("/check", "work: 1 stalled", "0 newly stalled")
    machine.ask("/help all", "/work")


async def test_hung_watches_delay_no_alert_and_a_flood_of_stalls_is_named_in_digests(
    machine, work, gateway
):
    machine.configure(f'{gateway.settings}[status_push]\nevery = "5s"')
    machine.action("broken", "exit 3")
    gateway.faults["sessions_history"] = HANG
    machine.action("stuck", "sleep 600", "probe = true")
    await work.start(f"openclaw:{SESSION}")
    machine.rows("""UPDATE work SET watches = json_set(watches, '$."action:stuck"', json('{}'))""")
    names = [f"agent-{number:03}" for number in range(60)]
    for name in names:
        await work.start(id=name, due=-1, state="planned")
    machine.serve()
    wait_for(lambda: gateway.calls and machine.run_ids())
    machine.run("run", "broken")
    machine.api.wait_message("broken-2 failed: exit 3")
    machine.api.wait_message("work: 1 active · 60 stalled")
    digests = [sent.text for sent in machine.api.matching("in the ledger stalled")]
    assert len(digests) == 2
    assert [sum(text.count(name) for text in digests) for name in names] == [1] * 60


async def test_a_check_that_waits_out_an_outage_tells_of_the_ledger_as_it_is_now(machine, work):
    await work.start()
    machine.serve()
    machine.api.fail("sendMessage", ErrorPage(502), times=None)
    machine.api.say("/check")
    machine.api.wait_confirmed()
    await work.update(state="cancelled")
    # A try that is under way has the old words, so let it fail.
    machine.api.wait_call("sendMessage", after=len(machine.api.calls))
    machine.api.fix()
    assert "work:" not in machine.api.wait_message("records checked").text


async def test_a_hub_is_told_how_many_entries_it_is_not_sent(app, work, monkeypatch):
    monkeypatch.setattr(views, "MOST_SHARED", 0)
    await work.start()
    record = await views.LedgerView(app).record("status", shared=True)
    assert record == {"sessions": [], "sessions_left_out": 1}
