"""A store of 0.1.0, with streaks under way."""

import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from tests.rig.installation import CHECKOUT

RELEASED = CHECKOUT / "tests/released/0.1.0/state/runvigil.db"


@pytest.fixture
def old(machine):
    """Adds rows as 0.1.0 wrote them."""
    machine.state.mkdir()
    shutil.copy(RELEASED, machine.state / "runvigil.db")
    with closing(sqlite3.connect(machine.state / "runvigil.db", isolation_level=None)) as db:
        db.row_factory = sqlite3.Row
        model = dict(db.execute("SELECT * FROM runs WHERE number = 1").fetchone())
        for table in ("outbox", "steps", "events", "runs", "streaks", "work", "handled_updates"):
            db.execute(f"DELETE FROM {table}")

        def add(key, results, origin="schedule", days_ago=2, **own):
            action, at = key.split()[0], time.time() - days_ago * 86400
            for result in results:
                number = db.execute("SELECT seq + 1 FROM sqlite_sequence WHERE name = 'runs'")
                [number] = number.fetchone()
                state = {"P": "completed", "F": "failed", "O": "started"}[result]
                row = model | own | {"number": number, "run_id": f"{action}-{number}"}
                row |= {"action": action, "origin": origin, "streak_key": key, "state": state}
                row |= {"request": None, "triggered_at": at, "exclusive_key": None}
                row |= {"completed_at": None if result == "O" else at + number}
                row |= {"failure_reason": "exit 1" if result == "F" else None}
                db.execute(
                    f"INSERT INTO runs VALUES ({', '.join('?' * len(row))})", [*row.values()]
                )
            if origin in ("schedule", "cron") and (
                failures := len(results) - len(results.rstrip("F"))
            ):
                first = number - failures + 1
                streak = key, failures, at + first, at + number, "exit 1", first, at
                db.execute("INSERT INTO streaks VALUES (?, ?, ?, ?, ?, ?, ?)", streak)
                db.execute(
                    "INSERT INTO outbox VALUES (NULL, ?, 'failure', '', '{}', ?, NULL, NULL, NULL,"
                    " 1, ?, 1, 1, 0, 111, 7)",
                    (f"run:{first}", first, at),
                )
            return number

        add.db = db
        yield add


def test_it_opens_with_the_right_health_and_raises_no_alert_again(machine, old):
    for name in ("backup", "probe", "fine"):
        machine.action(name, "test -e fixed", "schedule = '0 2 1 1 *'")
    for name in ("deploy", "stale"):
        machine.action(name, "true")
    old("backup", "PPFFF")
    old("probe", "PFPFPF")
    old("fine", "FP")
    old("deploy", "PF", "terminal", days_ago=0.5)
    old("stale", "PF", "chat")
    old("exec 1", "F", "cron", command="sh -c 'A=b ./sync.sh'")
    old("exec 2", "P", "exec")
    jobs = {job["name"]: job["health"] for job in machine.json("jobs")["jobs"]}
    failing = dict.fromkeys(("backup", "deploy", "sync.sh"), "failing")
    assert jobs == failing | {"probe": "flapping", "fine": "ok", "stale": "ok"}
    assert "backup failing since" in (status := machine.run("status").stdout)
    assert "3 runs" in status

    machine.serve()
    machine.ask("/help")
    machine.drain()
    assert len(machine.api.messages) == 1
    machine.touch("fixed")
    machine.run("run", "backup", "--wait")
    machine.api.wait_message("recovered after 3 failures")


def test_the_alert_of_that_release_is_kept_for_later_failures_to_edit(machine, old):
    machine.action("backup", "true", "schedule = '0 2 1 1 *'")
    old("backup", "PFF")
    assert machine.problems() == [("failing", "backup")]
    assert machine.rows("SELECT chat, message_id FROM told WHERE said = 'failing'") == [(111, 7)]


def test_an_all_clear_that_it_had_yet_to_send_is_sent(machine, old):
    machine.action("backup", "true", "schedule = '0 2 1 1 *'")
    number = old("backup", "FFP")
    old.db.execute(
        "INSERT INTO outbox VALUES (NULL, ?, 'recovered', '', ?, ?, NULL, NULL, NULL,"
        " 0, ?, 1, 0, 0, NULL, NULL)",
        (f"run:{number}", '{"failures": 2, "since": 1700000000}', number, time.time()),
    )
    machine.serve()
    machine.api.wait_message("recovered after 2 failures")
