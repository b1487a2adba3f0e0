"""The messages that features add to, problems and help, keep their limit and their reasons."""

import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from actions.jobs.listing import JobStatus
from actions.problems import rules
from actions.problems.news import News
from bot.commands import dispatch
from bot.delivery.compose import compose
from bot.delivery.owed import NewsNotice, OfProblems
from bot.texts import jobs, news, problems, replies, status
from bot.texts.overview import Overview
from store import ledger, runs
from store.jobs import Job
from store.ledger import Entry
from store.problems import FRONT, JOB_KINDS, Problem, Told
from store.report import AgentLimit, Report
from tests.bot.texts.test_limit import NOW, REASON, VIEW, names, odd, records, schedules, sent
from tests.rig.records import a_run

SHAPES = {
    "failing": ("failing", {"in_a_row": 10**6}),
    "flapping": ("flapping", {"results": "PF" * 5}),
    "clean-up": ("clean-up", {"action": "tidy", "choices": []}),
    "late": ("late", {"due_at": 1}),
    "quiet": ("stuck", {"why": "quiet", "uses_cpu": True}),
    "slow": ("stuck", {"why": "slow"}),
    "deadline": ("stuck", {"why": "deadline"}),
    "limit": ("stuck", {"why": "limit", "retry_at": NOW}),
    "shrunk": ("shrunk", {"bytes": 20}),
    "stalled": ("stalled", {"entry": 1, "cause": "checkpoint", "watch": None, "checkpoint_at": 1}),
    "silent": ("silent", {}),
    "made-up": ("made-up", {}),
    "transcript": ("fault", {}),
    "fault": ("fault", {}),
}


OF_NO_RUN = "stalled", "silent", "made-up", "fault"


OWN_WORDS = {
    "quiet": "is quiet: no output for",
    "slow": "is slow",
    "deadline": "will be stopped at its deadline",
    "limit": "waits for claude",
    "stalled": "no checked evidence",
    "silent": "is silent",
}


HEADLINE = "A part of the settings was not reloaded, and the rest is in force"


ADVICE = "It may lack its env. Such a line runs, unless it uses a variable that is not set."


ENTRY = Entry(1, "e" * 64, "active", "c", "Development", "docs", "s", "files", "retry", 1, 1, 9, 8)


LIMIT = Report(limit=AgentLimit("claude", "usage limit", NOW, NOW, NOW))


shapes = st.sampled_from([*SHAPES])


reasons = (st.just("") | odd).map(lambda rest: REASON + rest.replace("\r", ""))


def a_problem(shape, name, reason, run, **changes):
    kind, facts = SHAPES[shape]
    found = Problem("key", name, kind, NOW - 400 * 86400, reason, facts=facts, id=1, **changes)
    if shape == "fault":
        return replace(found, facts={"headline": HEADLINE, "advice": ADVICE})
    if shape == "silent":
        return replace(found, name="m" * 32, reason="silent")
    if shape in OF_NO_RUN:
        return found
    failures = 10**6 if kind in ("failing", "flapping") else 0
    return replace(found, run=run.number, run_id=run.run_id, failures=failures)


def its_run(shape, run, reason):
    """In the state in which a run is the evidence of such a problem."""
    if shape in OF_NO_RUN:
        return None
    if shape in ("failing", "flapping", "clean-up"):
        return replace(run, state="failed", failure_reason=reason, cause="exit", completed_at=NOW)
    run = replace(
        run, failure_reason=None, cause=None, report=LIMIT if shape == "limit" else Report()
    )
    if shape == "shrunk":
        return replace(run, state="completed", completed_at=NOW)
    return replace(run, state="started", completed_at=None)


def news_of(*found, is_a_reminder=False):
    rows = [(each, Told(1, FRONT)) for each in found]
    says = "alert" if found[0].is_open else "all-clear"
    return News(says, rows, found, None, NOW, is_a_reminder)


@pytest.fixture
async def word(app):
    """Words news as delivery does."""
    async with app.store.write() as tx:
        await ledger.add(tx, ENTRY)

    async def word(told, run):
        notice = NewsNotice("key", OfProblems.kind, NOW, news=told)
        return sent(await compose(app, notice, run, True))

    return word


def test_every_kind_of_problem_has_a_shape():
    assert {kind for kind, _ in SHAPES.values()} == {
        *JOB_KINDS,
        "fault",
        "stalled",
        "silent",
        "made-up",
    }


@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=10)
@given(records(), names, reasons, st.lists(shapes, max_size=4), st.booleans())
async def test_the_messages_about_one_problem(word, shape, finding, name, reason, others, reminds):
    run = its_run(shape, finding.run, reason)
    lead = a_problem(shape, name, reason, run)
    rest = [a_problem(other, name, reason, a_run(2, run_id="O" * 64)) for other in others]
    why = OWN_WORDS.get(shape, REASON)

    alert = await word(news_of(lead, *rest, is_a_reminder=reminds), run)
    assert why in alert
    assert run is None or run.run_id in alert or shape == "late"  # Its real reason names the run.
    assert not lead.failed_runs or " failures" in alert
    if run:  # It may have been pruned.
        assert REASON in await word(news_of(lead, *rest), None)

    set_aside = await word(news_of(lead.ended(NOW, rules.DISMISSED, is_set_aside=True)), run)
    assert (why in set_aside, rules.DISMISSED in set_aside, "✅" in set_aside[:1]) == (1, 1, 0)

    ended = [each.ended(NOW, "is over") for each in (lead, *rest)]
    all_clear = await word(news_of(*ended), run and its_run("shrunk", run, reason))
    assert all_clear.startswith("✅")
    assert lead.kind in ("stuck", "silent") or REASON in all_clear
    for problem in (lead, ended[0]):
        sent(news.bare(run, problem))


LONG_REASON = f"{REASON}, {'and then it broke some more, ' * 5}"[:139] + "!"


LONG_NAME = f"{'m' * 32}:{'a' * 40} {'c' * 40}"


LONG_RUN = a_run(
    2,
    run_id="R" * 64,
    line="L" * 64,
    choices=["c" * 64],
    attempt=10,
    retries=9,
    **dict.fromkeys(("artifact", "branch", "recovery", "role", "repo"), "x" * 300),
    **dict.fromkeys(("started_at", "heartbeat_at", "deadline_at"), NOW - 400 * 86400),
)


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape not in OWN_WORDS])
async def test_the_reason_is_never_what_gets_cut(word, shape):
    run = its_run(shape, LONG_RUN, LONG_REASON)
    lead = a_problem(shape, LONG_NAME, LONG_REASON, run)
    rest = [a_problem(other, LONG_NAME, "z" * 300, LONG_RUN) for other in ("flapping", "late")]
    ended = [each.ended(NOW, "has come again, and had nothing to do") for each in (lead, *rest)]
    muted = replace(lead, muted_until=NOW + 60)
    job = JobStatus(
        Job("key", LONG_NAME, "a", "action"), "ok", 1, NOW, True, 1, None, 1, [muted, *rest]
    )
    upcoming = schedules(["a" * 40, "b" * 40])
    seen = Overview(NOW, [], [job], [], 10**4, upcoming, [muted, *rest], is_muted=True)
    said = {
        "alert": await word(news_of(lead, *rest), run),
        "reminder": await word(news_of(lead, *rest, is_a_reminder=True), run),
        "all-clear": await word(news_of(*ended), run and its_run("shrunk", run, None)),
        "status": sent(status.overview(seen, VIEW)),
        "check": sent(status.check(0, [], seen, VIEW, None)),
        "jobs": sent(jobs.listing([job] * 3, VIEW, 0)),
    }
    for where, text in said.items():
        assert LONG_REASON in text, f"{where}: {text}"


async def test_an_alert_keeps_both_reasons_of_a_job_that_now_fails_in_another_way(app, word):
    latest = replace(its_run("failing", LONG_RUN, LONG_REASON), line=None, choices=[], exit_code=4)
    first = replace(latest, number=1, run_id="F" * 64, failure_reason="exit 3", exit_code=3)
    async with app.store.write() as tx:
        await runs.add(tx, first)
    problem = a_problem("failing", LONG_NAME, LONG_REASON, latest, raised_by=1)
    said = await word(news_of(problem), latest)
    assert ("exit 3" in said, LONG_REASON in said) == (True, True)


@pytest.mark.parametrize("is_over", [False, True])
@settings(max_examples=40)
@given(shapes, st.lists(st.tuples(names, reasons), min_size=1, max_size=3), st.integers(1, 30))
def test_digests_name_every_problem_with_its_reason(is_over, shape, kinds, copies):
    found = [
        a_problem(shape, name.replace("\r", ""), reason, a_run(n, run_id=f"n{n}n".ljust(64, "R")))
        for n, (name, reason) in enumerate(kinds * copies)
    ]
    found = [replace(each, name=f"n{n}n{each.name}") for n, each in enumerate(found)]
    backlog = [news_of(each.ended(NOW, "is over") if is_over else each) for each in found]
    if not problems.can_join_a_digest(backlog[0]):
        assert found[0].kind in ("clean-up", "fault")
        return
    done = 0
    while done < len(backlog):
        digest, count = problems.digest(backlog[done:])
        said = sent(digest)
        assert said.startswith("✅") == is_over
        why = "" if is_over or shape == "silent" else f"{REASON}.*: .*"
        assert all(re.search(f"{why}n{n}n", said) for n in range(done, done + count))
        assert not found[0].failed_runs or said.count(" ×1000000") == count
        done += count


@settings(max_examples=60)
@given(names, reasons, st.lists(shapes, max_size=3), st.integers(1, 300), records())
def test_messages_about_jobs(name, reason, shapes, count, finding):
    job = Job("key", name, "a", "action", results="PF" * 5, failures=9, last_reason=reason)
    found = [a_problem(shape, name, reason, finding.run, muted_until=NOW + 1) for shape in shapes]
    known = [JobStatus(job, "ok", 1, NOW, True, NOW + 1, problems=found)] * count
    latest = its_run("shrunk", finding.run, None)
    seen = Overview(NOW, [], known, [], 10**4, schedules(["a" * 40]), found * count, latest)
    listing, said = sent(jobs.listing(known, VIEW, 0)), sent(status.overview(seen, VIEW))
    assert f"{count} job" in listing
    assert said.startswith("✅") == (not found)
    if found:
        checked = sent(status.check(0, [], seen, VIEW, None))
        why = REASON if shapes[0] != "silent" else "silent"
        assert all(
            why in text and (found[0].run_id or "") in text for text in (said, listing, checked)
        )
    else:
        assert f"latest: {latest.run_id} completed" in said


def test_help_has_room_for_every_command_at_once():
    menu = {c.name.replace("-", "_"): c.menu.text for c in dispatch.declared() if c.menu}
    assert {"status", "resume", "work", "unpause"} <= menu.keys()
    said = sent(replies.usage(menu, for_a_viewer=False, whole=True))
    assert all(f"/{name} – {what}\n" in said for name, what in menu.items())
