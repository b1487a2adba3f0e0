import subprocess
import threading

import pytest

from bot.charts import chart
from tests.bot.chat.cast import labels
from tests.rig.bot_api_rules import photo_size
from tests.rig.history import remember
from tests.rig.machine import TIMEOUT

LONG = "é" * 40


async def test_a_history_is_told_alike_in_chat_at_the_terminal_and_as_json(
    machine, app, serve_here
):
    machine.action("backup", "true")
    await remember(app.store, "backup", "PPPFCPPP", [120, 120, 180, 5, 9000, 360, 360, 600])
    serve_here()
    said = machine.tap(machine.ask("/status backup", "backup-8"), "History", "passed")
    assert said.text.splitlines()[1:] == [
        "🟩🟩🟩🟥⬜🟩🟩🟩 ← latest",
        "86% passed: 6 of 7 · 1 cancelled",
        "Usually 4 min, slowest 10 min, in its last 6 passes",
        "Trend: slower, from 2 min to 6 min",
    ]
    assert machine.run("history", "backup").stdout.splitlines()[1:] == said.text.splitlines()[1:]
    told = machine.json("history", "backup")
    assert [r["run_id"] for r in told.pop("records")] == [f"backup-{n}" for n in range(8, 0, -1)]
    assert told == {
        "name": "backup",
        "count": 8,
        "completed": 6,
        "failed": 1,
        "cancelled": 1,
        "success_rate": 6 / 7,
        "median_seconds": 270,
        "p90_seconds": 480,
        "slowest_seconds": 600,
        "trend": "slower",
    }


async def test_durations_are_of_the_latest_passes_and_a_failure_is_never_rounded_away(machine, app):
    machine.action("ping", "true")
    await remember(app.store, "ping", "F" + "P" * 300, [900] * 271)
    assert machine.run("history", "ping").stdout.splitlines()[2:] == [
        "Over 99% passed: 300 of 301",
        "Usually 10 s, slowest 10 s, in its last 30 passes",
        "Trend: steady",
    ]


async def test_jobs_are_offered_and_an_unknown_one_gets_the_remedy(machine, app, serve_here):
    machine.action("backup", "true", f"choices.what = ['db', 'db 2', '{LONG}']")
    for number in range(12):
        machine.action(f"new{number:02}", "true")
    for what in ("db", "db 2", LONG):
        await remember(app.store, f"backup {what}", "P")
    serve_here()
    offer = machine.ask("/history Backup", "which job?")
    assert labels(offer)[:2] == ["backup db", "backup db 2"]
    machine.tap(machine.tap(offer, "é", LONG, "1 of 1"), "Chart", "1 run since")
    assert labels(machine.ask("/history backup db", "1 of 1")) == ["Chart"]
    machine.api.press(machine.ask("/history", "and 5 more"), "More")
    rest = machine.api.wait_message("which job?", "new11")
    assert labels(machine.tap(rest, "new11", "has no result yet")) == []
    machine.ask("/history bakup db", "Unknown job", "Did you mean backup db")
    for words, remedy in {"": "new00", "backup": "backup db 2", "bakup": "Did you mean"}.items():
        refused = machine.run("history", *words.split())
        assert (refused.returncode, remedy in refused.stderr) == (2, True)
    assert machine.json("history", "new00")["success_rate"] is None
    assert "nothing to draw" in machine.run("history", "new00", "--chart", "c.png").stderr


def test_only_the_last_attempt_is_in_a_history(machine):
    machine.action("flaky", "test -e tried || ! touch tried", "retries = 1\nretry_delay = 0.1")
    machine.run("run", "flaky", "--wait")
    machine.run("run", "flaky", "--wait")
    assert machine.run("history", "flaky").stdout.splitlines()[1:3] == [
        "🟩🟩 ← latest",
        "100% passed: 2 of 2",
    ]


def test_a_forgotten_line_starts_a_new_history(machine):
    machine.run("exec", "--name", "sync", "--", "false")
    machine.run("forget", "sync")
    machine.run("exec", "--name", "sync", "--", "true")
    assert [r["state"] for r in machine.json("history", "sync")["records"]] == ["completed"]
    assert "🟥" not in machine.run("history", "sync").stdout


async def test_a_chart_is_a_photo_and_its_drawing_holds_up_no_alert(
    machine, app, serve_here, monkeypatch
):
    machine.action("backup", "true", r"choices.what = ['$\x$']")
    machine.action("broken", "exit 3")
    await remember(app.store, r"backup $\x$", "PFCP")
    is_drawing, may_go_on, draw = threading.Event(), threading.Event(), chart._draw

    def slowly(asked):
        is_drawing.set()
        may_go_on.wait(TIMEOUT)
        return draw(asked)

    monkeypatch.setattr(chart, "_draw", slowly)
    serve_here()
    machine.api.press(machine.ask("/history backup", "passed"), "Chart")
    assert is_drawing.wait(TIMEOUT)
    machine.ask("/run broken", "broken-5 failed")
    assert not machine.api.matching("4 runs since")
    may_go_on.set()
    sent = machine.api.wait_message("4 runs since", "1 failed", timeout=chart.TIMEOUT)
    assert photo_size(sent.photo) == (1260, 1080)
    assert machine.run("history", "backup", "--chart", "c.png").returncode == 0
    assert (machine.home / "c.png").read_bytes() == sent.photo


@pytest.mark.parametrize(
    ("name", "stand_in", "cause"),
    [
        ("find_spec", lambda _: None, "needs matplotlib"),
        ("_draw", lambda _: subprocess.CompletedProcess([], -9, b"", b""), "could not be drawn"),
    ],
)
async def test_a_chart_that_cannot_be_drawn_says_how_to_install_it(
    machine, app, serve_here, monkeypatch, name, stand_in, cause
):
    machine.action("backup", "true")
    await remember(app.store, "backup", "P")
    monkeypatch.setattr(chart, name, stand_in)
    serve_here()
    machine.tap(machine.ask("/history backup", "passed"), "Chart", cause, "pip install 'matplotlib")


async def test_a_viewer_may_see_a_history_and_its_chart(machine, app, serve_here, monkeypatch):
    machine.configure(telegram="viewers = [77]")
    machine.action("backup", "true")
    await remember(app.store, "backup", "P")
    monkeypatch.setattr(chart, "find_spec", lambda _: None)
    serve_here()
    said = machine.ask("/history backup", "1 of 1", user=77)
    machine.tap(said, "Chart", "needs matplotlib", user=77)
