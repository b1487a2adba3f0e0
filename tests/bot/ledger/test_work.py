import json
import subprocess
from pathlib import Path

from bot.ledger.terminal_texts import UNSERVED
from tests.actions.ledger.rig import START
from tests.test_docs import ROOT, code_in, examples, missing

LEGACY = json.loads((Path(__file__).parents[2] / "actions/legacy/ledger.json").read_text())


def test_a_wrong_call_names_all_that_is_wrong(machine):
    def refused(*args):
        done = machine.run(*args)
        assert (done.returncode, done.stdout) == (2, "")
        return done.stderr

    assert "--target, --session-ref, --checkpoint, --liveness-method, --recovery-plan" in refused(
        *START[:6]
    )
    assert "Unreadable checkpoint: 'soon'" in refused(*START, "--checkpoint", "soon")
    missing = refused("work", "supervise")
    assert all(what in missing for what in ("target", "--mode", "--progress", "--escalate-after"))
    assert machine.rows("SELECT * FROM work") == []


def test_twenty_updates_at_once_lose_nothing(machine):
    assert machine.run(*START, "--checkpoint", "1h").stdout == "work-1\n"
    updates = [
        machine.spawn(
            *("work", "update", "work-1", "--note", f"note {n}", "--evidence", f"<b>{n}</b>"),
            stdout=subprocess.DEVNULL,
        )
        for n in range(20)
    ]
    assert [update.wait() for update in updates] == [0] * 20
    [session] = machine.json("work status")["sessions"]
    assert session.keys() >= {*LEGACY["sessions"][0], "effective_state", "status_reason"}
    assert {event["note"] for event in session["events"][1:]} == {f"note {n}" for n in range(20)}
    assert session["evidence_standing"] == {f"<b>{n}</b>": "unverified" for n in range(20)}
    report = machine.run("work", "report").stdout
    assert "## Active (1)" in report
    assert r"- evidence: \<b\>7\</b\> (unverified)" in report


async def test_status_and_check_are_true_with_the_service_down(machine, work):
    await work.start("file:notes.md", due=-5, state="planned", id="working")
    await work.start(due=-5, state="planned")
    await work.update(event="ping")
    machine.rows("UPDATE work SET interval = 600")
    (machine.home / "notes.md").write_text("Written while nobody looked.")
    assert "work: 1 active · 1 stalled: job" in machine.run("status").stdout
    looked = machine.json("check")
    assert (looked["exit_code"], looked["newly_stalled"]) == (1, 0)
    marked = machine.json("check", "--mark-failed")
    assert (marked["exit_code"], marked["newly_stalled"]) == (1, 1)
    assert marked["alerts"] == await work.told()
    again = machine.json("check", "--mark-failed")
    assert (again["exit_code"], again["newly_stalled"]) == (0, 0)
    shown = machine.run("work", "status", "--id", "job", "--open-only").stdout
    assert "job stalled" in shown
    assert "ping: a note" in shown


def test_the_self_test_passes_and_leaves_nothing_behind(machine):
    result = machine.json("work self-test")
    assert (result["command_status"], len(result["checks"])) == ("passed", 6)
    assert (
        machine.rows("SELECT 1 FROM work UNION SELECT 1 FROM outbox UNION SELECT 1 FROM problems")
        == []
    )


def test_the_guide_works_as_written_and_names_every_field(machine, repository):
    guide = ROOT / "docs/guides/supervising.md"
    repository.commit_file("README.md", "The docs.")
    script = "".join(examples(guide, "sh"))
    done = subprocess.run(
        ["sh", "-ec", script], env=machine.env, cwd=machine.home, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, f"{UNSERVED}\n")
    assert examples(guide, "text")[0].partition(" | ")[2] in done.stdout
    [session] = machine.json("work status")["sessions"]
    assert session["state"] == "completed"
    assert missing(session, code_in(ROOT / "docs/reference/ledger.md")) == []
