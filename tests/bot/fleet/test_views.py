"""What a hub shows of its machines' problems, mutes and pauses. What is not fresh is not green."""

import signal
from types import SimpleNamespace

import pytest

from actions.base import clock
from actions.fleet import packets, reports
from actions.fleet.packets import Hello, JobReport, RunReport, Welcome
from actions.jobs.schedules import StatusReport
from bot.delivery.compose import compose
from bot.fleet import hello
from bot.fleet.link import Link
from bot.fleet.views import fleet_of
from bot.views import jobs_everywhere
from store.errors import StoreError
from store.fleet import Reported
from tests.bot.fleet.rig import needs_the_server
from tests.rig import metrics
from tests.rig.machine import until, wait_for
from tests.rig.running import finish

pytestmark = needs_the_server

NEVER = "remote = true\nschedule = '0 0 29 2 *'"


def test_a_machines_stuck_run_and_broken_settings_are_in_every_view_of_the_hub(fleet, web1):
    hub = fleet.hub
    web1.action("backup", until("go"), "quiet_after = 1\nheartbeat = 1")
    fleet.start("web1", web1)
    web1.run("run", "backup")
    fleet.api.wait_message("⚠️ web1:backup-1 is quiet")
    settings = web1.file.read_text()
    web1.file.write_text(f"{settings}\n[broken")
    both = [("fault", "web1: the settings file"), ("stuck", "web1:backup")]
    wait_for(lambda: hub.problems() == both)
    status = hub.ask("/status", "1 stuck · 1 fault", "web1:backup stuck: web1:backup-1 is quiet")
    assert "web1: the settings file is broken" in status.text
    hub.ask("/jobs", "1 job: 1 stuck")
    hub.ask("/check", "⚠️ 0 records checked", "1 stuck · 1 fault")
    hub.ask("/machines", "⚠️ web1 online · 2 problems · 1 running")
    assert metrics.printed(hub)["job_healthy web1:backup"] == 0
    assert [job["problems"] for job in hub.json("status")["jobs"]] == [["stuck"]]
    its_own = hub.json("status", "web1:")
    assert ["the settings file" in text for text in its_own["faults"]] == [True]
    assert [each["subject"] for each in its_own["problems"]][1:] == ["web1:backup"]

    web1.file.write_text(settings)
    web1.touch("go")
    wait_for(lambda: hub.json("jobs")["jobs"][0]["health"] == "ok" and not hub.problems())
    hub.ask("/status", "✅ Nothing is wrong", "latest: web1:backup-1 completed · heartbeat")
    assert metrics.printed(hub)["job_healthy web1:backup"] == 1


def test_a_machines_mute_and_pause_are_shown_and_ended_at_the_hub(fleet, web1):
    def held():
        jobs = hub.json("jobs")["jobs"]
        return {job["name"]: (job["paused"], bool(job["muted_until"])) for job in jobs}

    hub = fleet.hub
    web1.action("backup", "exit 3", NEVER)
    web1.action("sync", "true", NEVER)
    for words in ("mute backup 2h", "pause sync", "run backup --wait"):
        web1.run(*words.split())
    fleet.start("web1", web1)
    wait_for(lambda: held() == {"web1:backup": (False, True), "web1:sync": (True, False)})
    hub.ask("/status", "web1:backup failing", "🔕 until", "⏸ paused: web1:sync")
    hub.ask("/jobs", "🔕 until", "web1:sync has no result yet · paused")
    hub.ask("/machines", "1 problem · 1 muted · 1 paused")
    assert [each["muted"] for each in hub.json("status")["problems"]] == [True]
    hub.ask("/unmute all", "Still muted on their machines: web1:backup")
    hub.tap(hub.ask("/unmute", "What shall I unmute?"), "web1:backup", "web1:backup is not muted")
    hub.tap(hub.ask("/unpause", "Which action"), "web1:sync", "runs on its schedule again")
    wait_for(lambda: set(held().values()) == {(False, False)})
    hub.ask("/mute web1", "web1: Everything is muted")
    wait_for(lambda: held()["web1:sync"] == (False, True))
    hub.ask("/status", "🔕 muted: web1:*")
    hub.tap(hub.ask("/unmute", "What shall I unmute?"), "web1:*", "web1: Nothing is muted")


def test_a_pause_at_the_hub_says_what_it_covers_and_its_advice_works(fleet, web1):
    hub = fleet.hub
    web1.action("sync", "true", NEVER)
    fleet.start("web1", web1)
    assert "pause web1:all" in hub.run("pause").stderr
    hub.action("own", "true", NEVER)
    said = hub.run("pause").stdout
    assert "No action of the hub will start" in said
    assert "The machines' schedules go on" in said
    assert [job["paused"] for job in web1.json("jobs")["jobs"]] == [False]
    assert "web1: No action will start" in hub.run("pause", "web1:all").stdout
    assert [job["paused"] for job in web1.json("jobs")["jobs"]] == [True]
    wait_for(lambda: "⏸ paused: own, web1:sync" in hub.run("status").stdout)


@pytest.mark.parametrize("flags", [["--sleeps"], []], ids=["asleep", "out of reach"])
def test_a_machine_that_is_not_heard_is_never_green(fleet, flags):
    hub = fleet.hub
    fleet.configure("silent_after = '8s'")
    fleet.serve()
    web1 = fleet.join("web1", *flags)
    web1.action("backup", "true")
    web1.run("run", "backup", "--wait")
    fleet.start("web1", web1)
    wait_for(lambda: metrics.printed(hub).get("job_healthy web1:backup") == 1)
    fleet.services["web1"].send_signal(signal.SIGSTOP)
    wait_for(lambda: hub.json("jobs")["jobs"][0]["stale_since"])
    assert "job_healthy web1:backup" not in metrics.printed(hub)
    for command, words in {
        "/status": "0 of 1 machine online",
        "/jobs": "❔ web1:backup passed",
        "/machines": "last seen",
        "/check": "0 records checked",
    }.items():
        assert not {*"✅🟢"} & {*hub.ask(command, words).text}
    assert hub.problems() == ([] if flags else [("silent", "web1")])


async def hear(hub, name, data):
    async with hub.store.write() as tx:
        await reports.record(tx, name, packets.decode(data, [Hello]), clock.now().at)


async def push(hub):
    return await compose(hub, StatusReport().addressed("status", 1), None, True)


@pytest.mark.parametrize("muted_until", [None, 1e10])
async def test_the_push_rings_for_a_machines_problem_unless_it_is_muted(hub, muted_until):
    assert (await push(hub)).silent
    stuck = {"subject": "job", "name": "job", "kind": "stuck", "since": 1}
    listed = {"problems": [stuck | {"muted_until": muted_until}]}
    await hear(hub, "web1", packets.encode(hello.packet("a", listed, clock.now().at)))
    said = await push(hub)
    assert (said.text.split(" · ")[0], said.silent) == ("⚠️ 1 stuck", bool(muted_until))


async def test_the_evidence_of_a_calm_status_is_the_latest_result_in_the_fleet(hub):
    now = clock.now().at
    for name, age in {"web1": 30, "web2": 10, "web3": 20}.items():
        ended = [RunReport(run_id="job-1", state="completed", completed_at=now - age)]
        await hear(hub, name, packets.encode(hello.packet("a", {"ended": ended}, now)))
    assert "latest: web2:job-1 completed" in (await push(hub)).text
    assert (await fleet_of(hub)).runs == []


async def test_a_status_reads_one_report_however_many_calm_machines_there_are(hub, monkeypatch):
    ended = [RunReport(run_id="job-1", state="completed", completed_at=1)]
    jobs = [JobReport(name="job", action="job", health="ok")]
    for name in ("web1", "web2", "web3"):
        await hear(hub, name, packets.encode(hello.packet("a", {"ended": ended, "jobs": jobs}, 1)))
    read, build = [], Reported.__init__
    monkeypatch.setattr(Reported, "__init__", lambda *a, **k: read.append(build(*a, **k)))
    assert "3 jobs ok" in (await push(hub)).text
    assert len(read) == 1


async def test_a_machine_of_0_2_0_is_never_green(hub):
    job = '"name": "job", "action": "job", "last_run_id": "job-2", "last_reason": "exit 3"'
    old = f'hello\n{{"process": "a", "version": "0.2.0", "now": {clock.now().at}, "faults": [],'
    await hear(hub, "web1", f'{old} "jobs": [{{{job}, "health": "failing"}}]}}'.encode())
    assert (await push(hub)).text.startswith("⚠️ 1 fault")
    assert [status.health for status in (await jobs_everywhere(hub))[0]] == ["failing"]
    await hear(hub, "web1", f'{old} "jobs": [{{{job}, "health": "ok"}}]}}'.encode())
    text = (await push(hub)).text
    assert text.startswith("⚠️ 1 fault")
    assert "Upgrade it" in text


async def test_a_machine_that_cannot_read_its_store_says_so_in_its_hello(app, monkeypatch):
    async def unreadable(app):
        raise StoreError("disk I/O error")

    async def ask(subject, packet, *rest):
        sent.append(packet)
        return Welcome(again_in=30, alert_chat=1)

    sent, link = [], Link(app.store.folder)
    monkeypatch.setattr(hello, "parts", unreadable)
    async with link.serving(app):
        link._connection = SimpleNamespace(is_open=True, ask=ask)
        await link._say_hello()
        link._connection = None
    assert [(each.kind, each.reason) for each in sent[0].problems] == [("fault", "disk I/O error")]


@pytest.mark.parametrize(
    "tables",
    [
        "[actions.job]\ncommand = ['sh', '-c', 'cat words; exit 3']",
        "[actions.job]\ncommand = ['true']\nproof.command = ['sh', '-c', 'cat words; exit 3']",
        "[actions.job]\nsteps = ['a']\nalways = ['b']\n[actions.a]\ncommand = ['cat', 'words']\n"
        "[actions.b]\ncommand = ['sh', '-c', 'cat words >&2; exit 3']",
    ],
    ids=["output", "proof", "clean-up"],
)
async def test_a_hello_has_none_of_a_workers_words(machine, app, tables):
    machine.configure(f"[defaults]\nshare_output = 'tail'\n{tables}")
    (machine.home / "words").write_text("Error: the private matter\n")
    await finish(app, "job")
    parts = await hello.parts(app)
    assert parts["problems"]
    assert b"private" not in packets.encode(hello.packet("a", parts, 1))
