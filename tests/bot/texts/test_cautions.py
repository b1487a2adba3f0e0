"""A run's cautions, and the card by which its branch is judged."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from actions.runs.folder import answer_path
from actions.runs.reconciler import Finding
from bot.texts import cautions, news, pipelines, reasons, replies, run_view, runs
from bot.texts.run_view import RunView
from store.cause import FAILED_BEFORE, Cause
from store.report import Caution, Diffstat, Question, Report
from store.steps import Step
from tests.bot.texts.test_limit import NOW, VIEW, maybe_odd, odd, sent
from tests.rig.cautions import CHEAT, KINDS, QUOTE, UNDONE
from tests.rig.records import a_run

RED = "no proof: proof command pytest failed: exit 1"
WORK = Report(
    worktree="runs/1/worktree",
    branch="runvigil/job-1",
    base="1a2b3c4" + "0" * 33,
    base_name="main",
    diffstat=Diffstat(2, 8, 1),
    changed_files=["app.py", "test_app.py"],
    proof="pytest",
)
ENDED = {"started_at": NOW - 60, "heartbeat_at": NOW, "completed_at": NOW, "share_output": "tail"}


def on_a_branch(reason=None, cause=Cause.NO_PROOF, **report):
    how = {"state": "failed", "cause": cause} if reason else {"state": "completed"}
    work = {"branch": WORK.branch, "report": replace(WORK, **report), "failure_reason": reason}
    return a_run(cpu_seconds=1, peak_memory_bytes=10**6, **ENDED | how | work)


def step(position, name, **fields):
    named = {"run_id": f"job-worker-{position + 1}", "action": "job-worker", "state": "completed"}
    return Step(1, position, name), a_run(position + 1, parent=1, **named | fields)


def lines_of(said):
    return said.fitted().text.splitlines()


def test_the_card_has_the_caution_first_and_the_runs_own_details_last():
    run = replace(on_a_branch(cautions=[CHEAT]), artifact=answer_path(1))
    assert lines_of(run_view.record(RunView(run, VIEW), Finding(run))) == [
        "⚠️ job-1 completed (tests-changed) · took 1 min",
        "tests-changed: the proof fails with the tests as the base has them · test_app.py",
        QUOTE,
        "2 files changed, +8 −1 lines",
        "app.py, test_app.py",
        "base: main at 1a2b3c4",
        "proof: pytest passed",
        "branch runvigil/job-1",
        "transcript runs/1/transcript.log",
        f"artifact {answer_path(1)}",
        "CPU 1.00 s · peak memory 1 MB",
        "heartbeat 08:00:00 · no output",
    ]


def test_names_take_the_room_of_the_details_and_the_rest_are_counted():
    names = [f"src/components/checkout/part_{n:02}.tsx" for n in range(20)]
    run = replace(
        on_a_branch(changed_files=names, diffstat=Diffstat(31, 1, 1)), artifact=WORK.branch
    )
    said = sent(run_view.record(RunView(run, VIEW), Finding(run)))
    shown = [name for name in names if name in said]
    assert shown == names[: len(shown)]
    assert len(shown) >= 6
    assert f"{shown[-1]} and {31 - len(shown)} more" in said
    assert "base: main" in said
    assert "CPU" not in said
    assert said.count("runvigil/job-1") == 1


@pytest.mark.parametrize(
    ("sharing", "is_withheld", "is_sent"),
    [("tail", False, True), ("tail", True, False), ("none", False, False)],
)
def test_a_quote_is_sent_only_if_it_is_shared(sharing, is_withheld, is_sent):
    run = on_a_branch(cautions=[replace(CHEAT, quote_withheld=is_withheld)])
    said = sent(runs.result(replace(run, share_output=sharing), VIEW))
    assert (QUOTE in said, "tests-changed" in said, "test_app.py" in said) == (is_sent, True, True)


def test_the_output_under_a_caution_does_not_repeat_it():
    tail = ["Done.", QUOTE, f"caution tests-changed: {CHEAT.text}"]
    said = sent(runs.result(on_a_branch(cautions=[CHEAT]), VIEW, tail))
    assert (said.count(QUOTE), said.count(CHEAT.text), "Done." in said) == (1, 1, True)


def test_a_count_of_further_files_stays_a_count():
    caution = replace(CHEAT, files=["a" * 40, "b" * 40, "and 3 more"], step="fix")
    assert cautions.files_of(caution).text == f"{'a' * 40} and 4 more"
    assert cautions.in_full(caution) == (
        f"fix: {CHEAT.text} ({'a' * 40}, {'b' * 40} and 3 more): {QUOTE}"
    )


odd_cautions = st.lists(
    st.builds(
        Caution, st.sampled_from(KINDS), odd, st.lists(odd, max_size=3), maybe_odd, step=maybe_odd
    ),
    min_size=1,
    max_size=12,
)


@settings(max_examples=60, deadline=None)
@given(odd_cautions | st.just([replace(CHEAT, kind=kind) for kind in KINDS]), odd, st.booleans())
def test_no_cut_takes_a_kind_and_nothing_is_green(found, text, has_failed):
    reason = f"{RED}{FAILED_BEFORE}" if has_failed else None
    run = on_a_branch(reason, cautions=found, changed_files=[text] * 20, base_name=text)
    run = replace(run, run_id="R" * 64, choices=[text], quote=text if has_failed else None)
    view = RunView(run, VIEW, [step(n, f"part {n}") for n in range(1, 12)], [text] * 5)
    asked = Question("caution", ["yes", "no"], action="p" * 40)
    waiting = replace(run, state="started", report=replace(run.report, question=asked))
    whole = [run_view.result(view), run_view.record(view, Finding(run)), run_view.alert(view)]
    assert not has_failed or all(sent(each).count(FAILED_BEFORE) == 1 for each in whole)
    whole.append(pipelines.confirm_step(waiting, asked, view.steps, VIEW))
    whole.append(replies.confirm(["offer", run.run_id, "p" * 40], text, "d", 300, [text], found))
    if not has_failed:
        whole += [news.bare(run, "result"), news.headlines(whole[:1]), replies.log(run, [text] * 5)]
    for said in map(sent, whole):
        first_lines = "\n".join(said.split("\n")[:2])
        assert all(each.kind in first_lines for each in found)
        assert "✅" not in said.replace(text[:1], "")


def test_a_list_names_the_kinds():
    run = on_a_branch(cautions=[CHEAT, CHEAT, UNDONE])
    said = runs.entry(Finding(run), VIEW).text
    assert said == "⚠️ job-1 completed (tests-changed, not-done) 08:00"


def test_a_step_has_its_own_mark_and_no_other_is_green_beside_it():
    steps = [step(1, "part 1", report=Report(cautions=[UNDONE])), step(2, "part 2")]
    view = RunView(on_a_branch(cautions=[replace(UNDONE, step="part 1")]), VIEW, steps)
    assert lines_of(run_view.result(view))[-3:-1] == [
        "⚠️ part 1: job-worker-2 completed (not-done)",
        "▪️ part 2: job-worker-3 completed",
    ]


def test_a_part_that_failed_says_why_and_one_that_was_not_merged_is_no_success():
    run = on_a_branch("part 1, 2 did not succeed (1 of 3 done)", Cause.PARTS, unmerged_steps=[2])
    late = {"state": "failed", "cause": Cause.DEADLINE, "failure_reason": "passed its deadline"}
    steps = [step(1, "part 1", **late), step(2, "part 2"), step(3, "part 3")]
    assert lines_of(run_view.alert(RunView(run, VIEW, steps)))[1:4] == [
        "❌ part 1: job-worker-2 failed: passed its deadline",
        "❌ part 2: job-worker-3 was not merged",
        "✅ part 3: job-worker-4 completed",
    ]


@pytest.mark.parametrize(
    ("reason", "report", "headline", "in_a_list"),
    [
        (RED, {}, "tests failed (pytest): exit 1", "tests failed"),
        (
            RED,
            {"failed_before": "x"},
            f"tests failed (pytest): exit 1{FAILED_BEFORE}",
            f"tests failed{FAILED_BEFORE}",
        ),
        (
            RED + FAILED_BEFORE,
            {"failed_before": "x"},
            f"tests failed (pytest): exit 1{FAILED_BEFORE}",
            f"tests failed{FAILED_BEFORE}",
        ),
        (
            "no proof: proof command make passed its 1 s deadline",
            {},
            *["no proof from make: passed its 1 s deadline"] * 2,
        ),
        ("no proof: no file matches report.md", {}, *["no proof: no file matches report.md"] * 2),
        (RED, {"offered_by": 7, "base": None}, "no proof from pytest: exit 1", "no proof"),
    ],
)
def test_only_a_proof_command_that_failed_on_a_branch_is_its_tests(
    reason, report, headline, in_a_list
):
    run = on_a_branch(reason, **report)
    assert runs.headline(run).text == f"❌ job-1 failed: {headline}"
    assert reasons.brief(run).text == in_a_list
    assert reasons.full(run).text == reason


def test_a_pipeline_names_the_caution_in_its_question_and_on_its_card():
    asked = Question("caution", ["yes", "no"], "id", NOW + 60, action="publish")
    report = Report(cautions=[replace(CHEAT, step="fix")], question=asked, phase="publish")
    run = a_run(state="started", report=report)
    said = pipelines.confirm_step(run, asked, [], VIEW)
    assert lines_of(said)[:2] == [
        "❓ job-1 has a caution. Go on to its step publish all the same?",
        f"⚠️ tests-changed in fix: {CHEAT.text} · test_app.py",
    ]
    assert [button.label for button in said.buttons] == ["Yes, go on", "No, stop here"]
    assert "publish: waiting for your answer (tests-changed)" in runs.card(run, VIEW).text
