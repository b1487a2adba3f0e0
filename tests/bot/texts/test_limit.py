"""No record, however odd, makes a message too long, or costs it its id, state or reason."""

import re
from dataclasses import replace
from datetime import UTC

from hypothesis import given, settings
from hypothesis import strategies as st

from actions.base.values import NAME
from actions.health.incidents import JobInTrouble, Recovered, RunFailed
from actions.jobs.listing import JobStatus
from actions.jobs.schedules import MissedTimes, Upcoming
from actions.overview import Overview
from actions.runs.alarms import Alarm
from actions.runs.drill import Drill
from actions.runs.reconciler import Finding
from actions.runs.service_health import Fault
from bot.chat import commands  # noqa: F401 (it finds every command)
from bot.chat.registry import COMMANDS
from bot.texts import alarms, jobs, news, replies, status
from bot.texts import runs as texts
from bot.texts.times import LocalTime
from store.jobs import Job
from store.runs import Ending, Run
from tests.rig.bot_api_rules import check_text, utf16, utf16_length

NOW = 1_800_000_000
VIEW = LocalTime(NOW, UTC)
REASON = "it broke"
BAIT = ["/bait", "@bait", "bait.invalid"]

PIECES = ["💥", "x", " ", "\n", "\r", "\x1b[31m", "\ud83d", "\u202e", "<b>", ", ", " ".join(BAIT)]
odd = st.builds(
    lambda pieces, times: "".join(pieces) * times,
    st.lists(st.sampled_from(PIECES) | st.characters(), min_size=1, max_size=3),
    st.sampled_from([1, 30, 300]),
)
maybe_odd = st.none() | odd
actions = st.sampled_from(["job", "a" * 40])
times = st.sampled_from([NOW, NOW - 59.5, NOW - 400 * 86400, NOW + 7300, 1])


@st.composite
def records(draw):
    state = draw(st.sampled_from(["failed", "triggered", "started", "completed", "cancelled"]))
    label, when = draw(odd), st.none() | times
    # A reason's start is plain, so that it can be looked for. A carriage return would erase it.
    reason = REASON + draw(st.just("") | odd).replace("\r", "")
    run = Run(
        number=draw(st.sampled_from([1, 10**9])),
        run_id=draw(
            st.sampled_from(["job-1", "R" * 64, "v1.2_" * 12]) | st.from_regex(NAME, fullmatch=True)
        ),
        action=draw(actions | st.sampled_from(["exec", "self-test"])),
        origin=draw(st.sampled_from(["chat", "drill"])),
        command=label,
        triggered_at=draw(times),
        timeout_seconds=900,
        heartbeat_interval_seconds=10,
        stale_after=300,
        stop_grace=5,
        state=state,
        choices=draw(st.lists(odd, max_size=2)),
        share_output=draw(st.sampled_from(["none", "file"])),
        exit_code=draw(st.sampled_from([None, 0, -9, 255])),
        artifact=draw(maybe_odd),
        artifact_matched=draw(st.booleans()),
        **{field: draw(maybe_odd) for field in ("branch", "recovery")},
        **dict.fromkeys(("role", "target_issue", "repo", "executor"), label),
        **{f"{event}_at": draw(when) for event in ("started", "heartbeat", "output", "deadline")},
    )
    if not run.is_open:
        run = replace(run, completed_at=draw(times))
    if state == "failed":
        run = replace(run, failure_reason=reason, cause=draw(st.sampled_from(["launch", "proof"])))
    is_suspect = run.is_open and draw(st.booleans())
    return Finding(run, Ending("failed", "stale", NOW, reason) if is_suspect else None)


def sent(message):
    """The text as delivery sends it at its longest, checked as Telegram would check it."""
    message = message.with_lines(news.POSSIBLE_REPEAT).fitted()
    styles = list(message.styles())
    assert utf16_length(message.text) < 500
    assert news.POSSIBLE_REPEAT.text in message.text
    check_text(message.text, [{"type": t, "offset": at, "length": n} for t, at, n in styles])
    plain = bytearray(utf16(message.text))
    for _, offset, length in styles:
        plain[2 * offset : 2 * (offset + length)] = utf16(" " * length)
    assert not any(bait in plain.decode("utf-16-le") for bait in BAIT)
    for button in message.buttons:
        assert button.label.strip().encode()
        assert button.once or len(" ".join(button.words).encode()) <= 64
    return message.text


def schedules(names):
    return [Upcoming(name, NOW + 86400, paused) for name in names for paused in (False, True)]


def lists(text, finding):
    run = finding.run
    state = "overdue" if finding.suspicion else run.state
    reason = f".*({REASON}|{run.cause})" if finding.effective_state == "failed" else ""
    return re.search(f"{re.escape(run.run_id)} {state}{reason}", text)


@settings(max_examples=100)
@given(records(), st.lists(odd, max_size=5), odd, st.lists(actions, max_size=4))
def test_a_message_about_one_run(finding, tail, text, scheduled):
    run, upcoming = finding.run, schedules(scheduled)
    streak = RunFailed(10**6, since=1, latest="L" * 64)
    whole = [
        texts.card(run, VIEW, tail).with_lines(replies.remark("overlap")),
        texts.result(run, VIEW, tail),
        texts.alert(run, VIEW, tail).with_lines(jobs.count_of(streak, run, VIEW)),
        texts.record(finding, VIEW).with_lines(
            status.next_due(upcoming, VIEW), status.paused(upcoming, VIEW)
        ),
        replies.log(run, tail),
        replies.transcript(run, b"content"),
        status.drill(Drill([run, run], [1, 1], 0), VIEW, {}),
    ]
    for said in map(sent, whole):
        assert re.search(f"{re.escape(run.run_id)} (· )?{run.state}", said)
        assert run.state != "failed" or REASON in said
    assert lists(sent(news.bare(run, "failure")), Finding(run))
    in_passing = [
        jobs.recovered(run, Recovered(10**6, 1, "flapping", text), VIEW),
        news.spoke(run),
        news.output_lost(run, text),
        news.overlapped(run, 1, VIEW),
    ]
    if run.is_open:
        in_passing += [news.quiet(run, True, VIEW), news.near_deadline(run, VIEW)]
    assert all(run.run_id in sent(message) for message in in_passing)


@settings(max_examples=60)
@given(st.lists(records(), min_size=1, max_size=3), st.integers(1, 20), odd, st.lists(actions))
def test_a_list_of_runs_shows_its_first_whole_and_counts_the_rest(kinds, copies, why, scheduled):
    findings = [
        replace(finding, run=replace(finding.run, number=number))
        for number, finding in enumerate(kinds * copies)
    ]
    running = [finding for finding in findings if finding.run.is_open]
    faults = {"alert chat": Fault(why, 1, 3)}
    seen = Overview(NOW, running, [], [], 10**4, schedules(scheduled), faults)
    in_order = sorted(running, key=lambda f: not f.suspicion)
    for message, listed in [
        (status.overview(seen, VIEW), in_order),
        (status.check(len(findings), findings, VIEW), findings),
    ]:
        said = sent(message)
        more = re.search(r"^and (\d+) more$", said, re.MULTILINE)
        shown = listed[: len(listed) - int(more[1])] if more else listed
        assert shown or not listed
        assert all(lists(said, finding) for finding in shown)
    sent(replies.which_run([finding.run for finding in running], "cancel", 0))

    failed = [finding.run for finding in findings if finding.run.state == "failed"]
    while failed:
        digest, count = news.digest(failed)
        for run in failed[:count]:
            assert re.search(f"({REASON}|{run.cause}).*: .*{re.escape(run.run_id)}", sent(digest))
        del failed[:count]


@settings(max_examples=60)
@given(odd, odd, st.lists(actions, min_size=1, max_size=30))
def test_a_message_about_no_run(text, other, names):
    numbered = [f"{name}{number}" for number, name in enumerate(names)]
    words = ["run", names[0], other]
    for message in [
        replies.refusal(text, other, text),
        replies.too_old(words, 10**8),
        replies.confirm(words, text, "digest", 300),
        replies.which_action(dict.fromkeys(numbered, text), "run", 0),
        replies.which_choice(words, text, numbered, 0),
        news.missed({name: MissedTimes(99, first=1) for name in numbered}, VIEW),
        news.not_started(names[0], text),
        news.outage(1, NOW, text, VIEW),
        news.deaf(text),
        alarms.alert(Alarm("storage", [text], text, 0)),
        alarms.excuse(text),
        news.settings_broken(text),
        news.unread_by_exec(text, text),
        news.settings_broken(text, "started"),
        news.settings_fixed({"added": numbered, "removed": [text]}),
        news.settings_changed({"added": numbered, "removed": [text]}),
    ]:
        sent(message)


@settings(max_examples=60)
@given(odd, odd, st.sampled_from(["new", "ok", "failing", "flapping", "late"]), st.integers(1, 300))
def test_messages_about_jobs(name, reason, health, count):
    job = Job(
        "key",
        name.encode(errors="replace").decode(),
        "a",
        "action",
        results="PF" * 5,
        failures=9,
        last_reason=reason,
    )
    known = [JobStatus(job, health, 1, NOW, True, NOW + 1)] * count
    sent(
        jobs.in_trouble(JobInTrouble("key", job.name, health, 10**6, 1, job.results, reason), VIEW)
    )
    assert f"{count} job" in sent(jobs.listing(known, VIEW, 0))
    said = sent(status.overview(Overview(NOW, [], known, [], 10**4, [], {}), VIEW))
    assert said.startswith("✅") == (health in ("new", "ok"))


def test_help_has_room_for_every_command_at_once():
    menu = {name.replace("-", "_"): c.menu.text for name, (c, _) in COMMANDS.items() if c.menu}
    assert {"status", "resume", "work", "unpause"} <= menu.keys()
    said = sent(replies.usage(menu, for_a_viewer=False, whole=True))
    assert all(f"/{name} – {what}\n" in said for name, what in menu.items())
