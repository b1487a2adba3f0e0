"""No record, however odd, makes a message too long, or costs it its id, state or reason."""

import re
from dataclasses import replace
from datetime import UTC

from hypothesis import given, settings
from hypothesis import strategies as st

from actions.base.values import NAME
from actions.jobs.schedules import Upcoming
from actions.problems import faults, rules
from actions.runs.alarms import Alarm, DueTimes
from actions.runs.drill import Drill
from actions.runs.reconciler import Finding
from bot.texts import alarms, news, replies, status
from bot.texts import runs as texts
from bot.texts.overview import Overview
from bot.texts.times import LocalTime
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
@given(records(), st.lists(odd, max_size=5), st.lists(actions, max_size=4))
def test_a_message_about_one_run(finding, tail, scheduled):
    run, upcoming = finding.run, schedules(scheduled)
    whole = [
        texts.card(run, VIEW, tail).with_lines(replies.remark("overlap")),
        texts.result(run, VIEW, tail),
        texts.alert(run, VIEW, tail),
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


@settings(max_examples=60)
@given(st.lists(records(), min_size=1, max_size=3), st.integers(1, 20), odd, st.lists(actions))
def test_a_list_of_runs_shows_its_first_whole_and_counts_the_rest(kinds, copies, why, scheduled):
    findings = [
        replace(finding, run=replace(finding.run, number=number))
        for number, finding in enumerate(kinds * copies)
    ]
    running = [finding for finding in findings if finding.run.is_open]
    overdue = [rules.overdue("key", "job", f.run, f.suspicion) for f in running if f.suspicion]
    found = [faults.fault("alert chat", why, 1), *overdue]
    seen = Overview(NOW, running, [], [], 10**4, schedules(scheduled), found)
    in_order = sorted(running, key=lambda f: not f.suspicion)
    for message, listed in [
        (status.overview(seen, VIEW), [None, *in_order]),
        (status.check(len(findings), findings, seen, VIEW, None), [*findings, None]),
    ]:
        said = sent(message)
        more = re.search(r"^and (\d+) more$", said, re.MULTILINE)
        shown = listed[: len(listed) - int(more[1])] if more else listed
        assert shown
        assert all(lists(said, each) if each else "alert chat is broken" in said for each in shown)
    sent(replies.which_run([finding.run for finding in running], "cancel", 0))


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
        alarms.alert(Alarm("storage", [text], text, 0)),
        alarms.excuse(text),
        alarms.not_run({name: DueTimes(99, 1, text) for name in [other, *numbered]}, VIEW),
        news.settings_changed(news.SettingsChanged({"added": numbered, "removed": [text]})),
    ]:
        sent(message)


"""Each kind of problem, in each form that has words of its own."""
"""What these alerts say in place of a reason."""

names = actions | st.builds(
    "{} {}".format, actions, odd.map(lambda text: text.encode(errors="replace").decode())
)
