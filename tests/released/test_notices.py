"""Every notice has a wording, and what 0.1.0 left in the outbox is still understood."""

import json
import pkgutil
import shutil
import sqlite3
from contextlib import closing
from importlib import import_module
from pathlib import Path

import pytest

import actions
import bot
from actions import features
from actions.problems.warnings import NearDeadline, OutputLost, Quiet, warnings_of
from bot.delivery.compose import compose, wording_of
from bot.ledger.nudges import word_dispatch
from bot.service import telegram_front, wiring  # noqa: F401 (they must bring every wording)
from bot.texts.message import Message
from bot.texts.wording import WORDINGS
from store import files, ledger, outbox, schema
from store.database import open_store
from store.ledger import Dispatch, Entry
from store.outbox import Notice, StoredNotice
from store.report import Question, Report
from tests.bot.chat.cast import a_run
from tests.bot.texts.test_limit import sent

list(features.parts("bot", "notices", ["delivery", *features.FEATURES]))
IN_THE_SERVICE = {wording.notice for wording in WORDINGS.values()}

ENTRY = Entry(1, "docs", "active", "c", "Development", "docs", "s", "files", "retry", 1, 1, 9, 8)
WARNINGS = ["quiet:3 busy", "deadline:600", "output_lost:No space left: on /var"]
WORKER = {"name": "part 1", "about": None, "model": "m", "state": "done"}
WORKER |= {"started_at": 1.0, "seconds": 5.0}
BOARD = {"title": "job-1"}

# Kind, episode and facts as 0.1.0 wrote them, and something that the message must say.
# Its notices of trouble are not here, since the upgrade turns them into problems.
RELEASED = [
    ("card", "k", {}, "job-1"),
    ("card", "k", {"remark": "overlap"}, "already running"),
    ("card", "k", {"while_open": "stopping"}, "Stopping it."),
    ("result", "", {}, "job-1"),
    ("failure", "", {}, "job-1"),
    ("question", "1f", {}, "loop 3"),
    ("status", "1.0", {}, "job-1"),
    ("status", "k", {"skip": 0}, "job-1"),
    ("settings_changed", "1.0", {}, "Settings reloaded"),
    ("settings_changed", "1.0", {"actions added": ["a", "b"]}, "actions added: a, b"),
    ("check", "k", {"checked": 2, "runs": [1], "stalled": 0}, "2 records checked"),
    ("drill", "k", {"runs": [1, 1], "alerts": [1, 1], "repeat_alerts": 0}, "job-1"),
    ("confirm", "k", {"words": ["run", "job"], "about": None, "digest": "d"}, "Run job?"),
    (
        "work_escalated",
        "1.0 1",
        {"entry": 1, "since": 1.0, "checks": 4, "unheard": True},
        "was lost",
    ),
    ("work_escalated", "1.0 1 blocked", {"entry": 1, "since": 1.0, "checks": 4}, "4 checks"),
    ("work_ended", "end", {"entry": 1, "since": 1.0}, "docs"),
    (
        "cycle_phase",
        "1",
        BOARD | {"phase": "WORKING", "after": "PLANNING", "took": 5.0, "in_all": 9.0},
        "planning took",
    ),
    (
        "cycle_batch",
        "1",
        BOARD | {"done": 1, "total": 2, "workers": [WORKER], "time_left": 0, "is_closed": True},
        "part 1 · m · 5 s",
    ),
    (
        "cycle_part_failed",
        "1",
        BOARD | {"worker": WORKER, "running": [], "child": 1},
        "part 1 failed",
    ),
    (
        "cycle_part_failed",
        "1",
        BOARD | {"worker": WORKER, "running": [], "reason": "clash", "tail": []},
        "clash",
    ),
    ("cycle_proof_failed", "1", BOARD | {"reason": "no commit"}, "no commit"),
    (
        "cycle_gap",
        "1",
        BOARD | {"gaps": [{"part": 1, "kind": "bug", "fix": None}], "loop": 1},
        "part 1 · bug",
    ),
    ("cycle_diagnosis", "1", BOARD | {"of": "part 1", "text": None, "file": "a.md"}, "a.md"),
    ("bridge_escalated", "1", BOARD | {"errors": 3, "error": "broke"}, "3 errors"),
]

# Replies of 0.1.0 and 0.2.0 whose kinds a migration replaces.
UPGRADED = "upgraded before it could answer"
REPLIES = [
    ("status", {"skip": 0}, "job-1"),
    ("record", {}, "job-1"),
    ("idle", {"action": "job"}, "job"),
    ("log", {}, "job-1"),
    ("transcript", {}, "job-1"),
    ("document", {"name": "diff"}, "job-1"),
    ("jobs", {}, "1 job"),
    ("history", {"words": ["job"]}, "job stuck"),
    ("history", {"words": []}, "which job"),
    ("machines", {}, "no hub"),
    ("work", {"skip": 0}, "docs"),
    ("work", {"entry": 1}, "docs"),
    ("refusal", {"cause": "No", "remedy": "Ask", "value": None}, "No. Ask"),
    ("refusal", {"cause": "No", "remedy": "Ask", "value": "half \ud83d"}, "No. Ask"),
    ("too_old", {"words": ["run", "job"], "age": 600.0}, "run job"),
    ("schedule", {"action": "job"}, UPGRADED),
    ("help", {}, UPGRADED),
    ("note", {"about": "no unpause"}, UPGRADED),
    ("which_run", {"skip": 0}, UPGRADED),
    ("which_action", {"verb": "run", "names": ["job"], "skip": 0}, UPGRADED),
    ("which_choice", {"words": ["run", "job"], "choice": "db", "values": ["a"]}, UPGRADED),
]


def _stated(facts):
    """A record within a notice may gain a field that is null."""

    def without_nulls(record):
        return {name: value for name, value in record.items() if value is not None}

    return json.loads(json.dumps(facts), object_hook=without_nulls)


def descendants(base):
    return {each for child in base.__subclasses__() for each in (child, *descendants(child))}


def test_the_service_has_a_wording_for_every_type_of_notice():
    for package in (actions, bot):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith(("__main__", ".start", ".scripted_agent")):
                import_module(module.name)
    assert {notice for notice in descendants(Notice) if notice.kind} == IN_THE_SERVICE


async def test_what_the_release_left_is_worded_and_unknown_facts_are_ignored(app):
    asking = Report(
        question=Question(kind="gap", options=["again", "stop"], id="1f", extra={"loop": 3})
    )
    run = a_run(1, warnings=WARNINGS, report=asking)
    async with app.store.write() as tx:
        await tx.insert("runs", run)
        await ledger.add(tx, ENTRY)
    for kind, episode, facts, expected in RELEASED:
        is_a_mapping = kind == "settings_changed"
        for stored in (facts, facts if is_a_mapping else facts | {"of_a_later_release": 1}):
            notice = StoredNotice("run:1", kind, 1.0, episode, stored, chat=1)
            said = await compose(app, notice, run, False)
            assert isinstance(said, Message), kind
            assert expected in sent(said), kind


async def test_a_reply_that_waited_through_the_upgrade_is_still_sent(machine, app):
    machine.action("job", "true")
    await app.reload()
    async with app.store.write() as tx:
        await tx.insert("runs", run := a_run(1))
        await ledger.add(tx, ENTRY)
        for key, (kind, facts, _) in enumerate(REPLIES):
            await outbox.post(tx, StoredNotice("run:1", kind, 1.0, str(key), facts, 1, chat=1))
    with closing(sqlite3.connect(machine.state / files.DATABASE)) as database:
        database.executescript(schema.MIGRATIONS[15].read_text())
    waiting = await outbox.pending(app.store.read)
    assert {notice.kind for notice in waiting} == {"look", "upload", "reply"}
    for notice, (kind, _, expected) in zip(waiting, REPLIES, strict=True):
        assert expected in sent(await compose(app, notice, run, False)), kind


@pytest.mark.parametrize(("kind", "episode", "facts"), [row[:3] for row in RELEASED])
def test_a_notice_is_stored_as_the_release_spelt_it(kind, episode, facts):
    written = wording_of(kind).notice.read(StoredNotice("s", kind, 1.0, episode, facts)).as_json()
    written = {name: value for name, value in written.items() if name in facts or value != []}
    assert _stated(written).items() <= _stated(facts).items()
    assert not any(facts[name] for name in facts.keys() - written.keys())


def test_the_warnings_of_the_release_are_read_and_keep_their_spelling():
    warnings = warnings_of(a_run(1, warnings=[*WARNINGS, "of_a_later_release:1"]))
    assert warnings == [Quiet(3, "busy"), NearDeadline(600), OutputLost("No space left: on /var")]
    assert [*map(str, warnings)] == WARNINGS


async def test_the_dispatches_of_the_release_are_worded(app):
    nudge = Dispatch(1, 1.0, "nudge", {"code": "R1", "finding": "nothing"})
    stall = Dispatch(1, 1.0, "stall", {"cause": "gone", "watch": "pid:1", "checkpoint_at": 9.0})
    assert "R1 | docs: no new evidence" in word_dispatch(app.settings, nudge, ENTRY)
    assert "can no longer be found" in word_dispatch(app.settings, stall, ENTRY)


async def test_a_machines_buttons_in_the_hub_of_0_2_0_gain_a_time(tmp_path):
    shutil.copytree(Path(__file__).with_name("0.2.0") / "hub/state", tmp_path / "hub")
    async with open_store(tmp_path / "hub") as store:
        rows = await store.read.rows("SELECT words FROM offers WHERE words LIKE '%-on\"%'")
    assert {tuple(words[4:]) for (words,) in rows} == {("0",)}
