import asyncio
import os
import subprocess
import threading
from contextlib import closing

import pytest

from actions.base import clock
from actions.base.git import git
from actions.ledger import content, git_watch, polling, watch_poller, watches
from actions.ledger.watch_poller import WatchPoller
from store import ledger
from store.ledger import split_watch
from tests.actions.openclaw.gateway import SESSION
from tests.rig.machine import until
from tests.rig.repository import write
from tests.rig.running import ended, start


@pytest.mark.parametrize(
    ("before", "after", "is_cosmetic"),
    [
        ('version = "1.2"', 'version = "1.3"', True),
        ("Release v1.9.0", "Release v2.0.0-rc1", True),
        ("1.0.9\n", "1.0.10\n", True),
        ("版本：3", "版本：4", True),
        ("a = 1\n", "\ufeffa  =  1\r\n\r\n", True),
        ("Notes\n", "Notes\nstill pushing\n", True),
        ("Notes\n", "Notes\n- [12:30] I'm still working on it...\n还在推进中\n", True),
        ("Notes\n", "Notes\nstill pushing the 3 fixes to parser.py\n", False),
        ("timeout = 0.5", "timeout = 0.7", False),
        ("host 10.0.0.1", "host 10.0.0.2", False),
        ("retries = 3", "retries = 4", False),
        ("v1.0 draft", "v1.1 final", False),
    ],
)
def test_only_versions_whitespace_and_talk_are_cosmetic(before, after, is_cosmetic):
    one, other = content.of_bytes(before.encode()), content.of_bytes(after.encode())
    assert one.exact != other.exact
    assert (one.substance == other.substance) == is_cosmetic


def changes_of(read, target):
    baseline = read(target, {}).baseline

    def changes():
        nonlocal baseline
        reading = read(target, baseline)
        baseline = reading.baseline
        return [" ".join(piece.counts_as) for piece in reading.evidence]

    return changes


def test_a_worktree_tells_commits_from_edits_and_both_from_cosmetics(repository):
    changes = changes_of(git_watch.read, str(repository.path))
    repository.write("app.py", 'version = "1.0.1"\nprint( "hello" )\n')
    assert (changes(), changes()) == (["version"], [])
    repository.git("commit", "-qam", "bump")
    assert changes() == ["version"]
    repository.git("commit", "-qm", "nothing", "--allow-empty")
    assert changes() == ["version"]
    repository.write("-new é*.py", "x = 1\n")
    assert changes() == ["file"]
    repository.git("add", "-A")
    assert changes() == []
    repository.git("commit", "-qm", "work")
    assert changes() == ["deliverable file"]
    repository.git("reset", "-q", "--hard", "HEAD^")
    assert changes() == []
    (repository.path / "app.py").unlink()
    assert changes() == ["file"]


def test_a_file_counts_for_its_content_and_not_for_being_touched(tmp_path):
    (folder := tmp_path / "out [1]").mkdir()
    os.mkfifo(folder / "pipe")
    changes = changes_of(watches.read_files, split_watch(watches.parse(f"file:{folder}"))[1])
    (report := folder / "report.md").touch()
    assert changes() == []
    report.write_text("still pushing")
    assert changes() == ["version"]
    report.write_text("One.")
    assert changes() == ["deliverable file"]
    os.utime(report, (1, 1))
    assert changes() == []
    report.write_text("One. Two.")
    assert changes() == ["file"]
    report.unlink()
    assert changes() == []


async def test_a_watched_file_that_gains_only_talk_is_no_progress(work, machine):
    (notes := machine.home / "notes.md").write_text("The parser is done.\n")
    await work.supervised(f"file:{notes}")
    notes.write_text("The parser is done.\nstill pushing\n")
    assert await work.codes(1) == ["W"]


def test_a_file_watch_survives_links_in_a_circle(tmp_path):
    for name, target in {"a/up": "..", "a/b": "../b", "b/a": "../a", "b/self": "self"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).symlink_to(target)
    changes = changes_of(watches.read_files, f"{tmp_path}/**")
    (tmp_path / "b/report.md").write_text("One.")
    assert (changes(), changes()) == (["deliverable file"], [])


def test_a_hidden_file_counts_only_if_the_watch_names_it(tmp_path):
    folder, named = (changes_of(watches.read_files, f"{tmp_path}/{p}") for p in ("**", ".git/*"))
    (tmp_path / ".git").mkdir()
    write(tmp_path / ".git/index", "churn")
    write(tmp_path / ".notes.swp", "churn")
    assert (folder(), named()) == ([], ["deliverable file"])


@pytest.mark.parametrize("start", ["", "/"])
def test_a_sight_that_0_1_0_stored_shows_nothing_new(tmp_path, start):
    (tmp_path / "notes").write_text("One.")
    folder, notes = f"{start}{tmp_path}/", [*content.of_bytes(b"One.")]
    baseline = {"files": {folder: [*content.EMPTY], f"{folder}notes": notes}}
    assert watches.read_files(f"{folder}**", baseline).evidence == []


async def test_a_busy_file_keeps_its_entry_alive_and_the_history_short(work, machine):
    await work.start("file:notes.md")
    for count in range(5):
        work.wait(500)
        write(machine.home / "notes.md", "word " * (count + 1))
        assert (await work.poll()).state == "active"
    assert len(await work.notes()) == 2


async def test_a_live_process_is_no_evidence_and_a_dead_one_stalls_once(work, machine):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        due = (await work.start(f"pid:{process.pid}")).checkpoint_at
        entry = await work.poll()
        assert (entry.state, entry.checkpoint_at) == ("active", due)
    assert (await work.poll()).state == "stalled"
    [alert] = await work.told()
    assert f"its process {process.pid} cannot be found" in alert
    (machine.home / "result").write_text("It went on elsewhere.")
    await work.update("file:result")
    assert (await work.poll()).state == "active"
    [news] = await work.told()
    assert news.startswith("✅ job is active again")


def test_a_pid_that_was_given_to_another_process_is_gone():
    assert watches.read_process(str(os.getpid()), {"identity": "another"}).baseline == {
        "gone": True
    }


@pytest.mark.parametrize(("status", "state", "evidence"), [(0, "active", 1), (3, "stalled", 0)])
async def test_a_watched_run_is_evidence_or_a_loss(work, machine, app, status, state, evidence):
    machine.action("build", f"{until('go')}; exit {status}")
    run = await start(app, "build")
    await work.start(f"run:{run.run_id}")
    assert (await work.poll()).state == "active"
    machine.touch("go")
    await ended(app, run)
    assert (await work.poll()).state == state
    assert len(await ledger.evidence(app.store.read, 1)) == evidence


async def test_a_probe_sees_a_change_online_and_a_failed_one_sees_nothing(work, machine):
    machine.action("page", "cat page", "probe = true")
    (page := machine.home / "page").write_text("old")
    await work.supervised("action:page", progress=["online"])
    await work.poll()
    assert machine.run_ids() == ["page-1"]
    page.write_text("new")
    assert await work.codes(2) == ["P", "R1"]
    page.unlink()
    assert (await work.look()).finding == "unseen"


async def test_an_unknown_session_stalls_and_a_gateway_that_is_down_does_not(work, gateway):
    await work.start(f"openclaw:{SESSION}")
    await work.start("openclaw:agent:worker:nope", id="lost")
    await work.start("openclaw:agent:worker:later", id="later", state="planned")
    await work.poll()
    gateway.close()
    assert (await work.poll()).state == "active"
    [alert] = await work.told()
    assert "lost stalled: its session agent:worker:nope cannot be found" in alert
    work.wait(601)
    assert (await work.poll()).state == "stalled"
    assert "is unknown: The gateway cannot be reached" in (await work.told())[1]


async def test_a_hung_watch_is_left_behind_and_collected_later(work, machine, monkeypatch):
    await work.start("file:slow")
    await work.start(id="other", due=60)
    fixed, read, calls = threading.Event(), watches.read_files, []
    monkeypatch.setattr(polling, "TIMEOUT", 0.01)
    monkeypatch.setattr(
        watches, "read_files", lambda *args: calls.append(1) or (fixed.wait() and read(*args))
    )
    (machine.home / "slow").write_text("work")
    work.wait(61)
    with closing(WatchPoller()) as poller:
        for _ in range(3):
            entries = await polling.poll_all(work.context, poller)
        fixed.set()
        assert [entry.state for entry in entries] == ["active", "stalled"]
        while not await ledger.evidence(work.app.store.read, 1):
            await polling.poll_all(work.context, poller)
    assert len(calls) == 1


@pytest.mark.parametrize(("takes", "stalls"), [(4, 0), (7, 1)])
async def test_a_stall_waits_a_little_for_a_slow_probe(work, monkeypatch, takes, stalls):
    answer = asyncio.Event()

    async def probe(context, name, before):
        if before:
            await answer.wait()
        return watches.Reading({"at": clock.now().at}, [watches.seen("run:page-2", ["online"])])

    monkeypatch.setattr(watch_poller, "_probe", probe)
    monkeypatch.setattr(polling, "TIMEOUT", 0.01)
    entry = await work.start("action:page")
    with closing(WatchPoller()) as slow:
        for late in (0, takes):
            work.wait(entry.checkpoint_at + late - clock.now().at)
            await polling.poll_all(work.context, slow)
        answer.set()
        while not await ledger.evidence(work.app.store.read, 1):
            [entry] = await polling.poll_all(work.context, slow)
    assert (entry.state, entry.stalls) == ("active", stalls)


async def test_a_stalled_entry_is_probed_ever_more_rarely(work, monkeypatch):
    minutes, minute = [], 0

    async def probe(context, name, before):
        minutes.append(minute)
        return watches.Reading({"at": clock.now().at})

    monkeypatch.setattr(watch_poller, "_probe", probe)
    await work.start("action:page")
    while minute < 240:
        minute += 10
        work.wait(600)
        await work.poll()
    assert len(minutes) <= 9
    assert minutes[-1] - minutes[-2] == 60


@pytest.mark.parametrize("kind", ["clean", "process"])
def test_a_watched_repository_cannot_make_us_run_its_filter(repository, kind):
    repository.commit_file(".gitattributes", "*.py filter=Mine.1")
    repository.git("config", f"filter.Mine.1.{kind}", "touch ../ran")
    repository.git("config", "filter.Mine.1.required", "true")
    changes = changes_of(git_watch.read, str(repository.path))
    repository.write("app.py", 'version = "1.0.0"\nprint("howdy")\n')
    assert changes() == ["file"]
    assert not (repository.path.parent / "ran").exists()


def test_git_is_not_given_our_secrets(repository, monkeypatch):
    monkeypatch.setenv("RUNVIGIL_OPENCLAW__TOKEN", "made-up")
    shown = git(repository.path, "show-env", settings=["alias.show-env=!env"])
    assert "PATH=" in shown
    assert "RUNVIGIL_" not in shown
