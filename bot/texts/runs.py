"""One run: its card, its result, its alert and its full record."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from actions.base.durations import worded
from actions.base.phrases import size_in_words
from actions.catalogue.catalogue import SELF_TEST
from actions.catalogue.launch import EXEC
from actions.catalogue.offers import Offer
from actions.overview import self_test_passed
from actions.problems.warnings import Quiet, Slow, warnings_of
from actions.runs.folder import answer_path, transcript_path
from actions.runs.reconciler import Finding
from bot.texts import cautions, progress, reasons
from bot.texts.message import (
    Button,
    Line,
    Message,
    Piece,
    Span,
    as_a_name,
    code,
    dotted,
    inert,
    line,
    message,
)
from bot.texts.times import LocalTime
from store.cause import Cause
from store.runs import ITS_RETRY, Run

ICONS = {"triggered": "⏳", "started": "▶️", "completed": "✅", "failed": "❌", "cancelled": "⏹"}
STATUS = Button("Status", ("status",))
MORE = Button("More", ("status",))
"""Under a list that was cut short and has no further pages."""
PRUNED = "was pruned by its action's keep"
INPUT_IGNORED = "runvigil: the command does not get this input. Add --pipe to hand it over."
BINARY_OUTPUT = (
    "runvigil: its output is binary, and may be mixed with its stderr or cut short."
    " Add --pipe to pass it on untouched."
)

NOBODY_STARTS_IT = (
    "No service is running to start it in its turn. Start one, or ask again with --wait."
)

_LEAST = 10
_FROM_A_SHELL = {126: "cannot be run: check its mode", 127: "was not found: check its path"}
_LINK = re.compile(r"(https?://[^\s…]+)(?!\S)")


def name(run: Run) -> Span:
    return as_a_name(run.run_id, 64)


def nothing_new(asked: str, existing: Run) -> str:
    what = "waiting" if existing.waiting_for else "running" if existing.is_open else "resumed"
    return f"{asked} is already {what}, so nothing new was started."


def left_out(count: int) -> str:
    remedy = "Use exec --pipe, have the command write to a file, or raise transcript_limit."
    return f"runvigil: {count:,} bytes of its output were left out. {remedy}"


def empty_transcript(run: Run) -> str:
    return f"runvigil: the transcript of {run.run_id} is empty."


def program(run: Run) -> Span | None:
    """The program of an `exec`, whose id does not say what it runs."""
    is_unnamed = run.action == EXEC and not run.line
    return inert(_pathless(run.executor), 40) if is_unnamed and run.executor else None


def of_its_line(run: Run) -> Line | None:
    """The name of a run's cron line, to go before the run's id."""
    return line(as_a_name(run.line, 48), ": ") if run.line else None


def icon(run: Run) -> str:
    return cautions.ICON if run.passed_with else ICONS[run.state]


def state(run: Run) -> Line:
    """What follows a run's name. "completed" never comes without its cautions."""
    return line(f" {run.state}", cautions.in_brackets(run.passed_with))


def headline(run: Run) -> Line:
    start = "🧪 drill: " if run.is_a_drill else f"{icon(run)} "
    how = state(run), _attempt(run), reasons.after_failed(run)
    return line(start, of_its_line(run), name(run), *how)


def caution_lines(run: Run) -> list[Line]:
    return cautions.lines(cautions.shared(run), are_named=bool(run.passed_with))


def card(run: Run, time: LocalTime, tail: Sequence[str] = ()) -> Message:
    """A card stays on the screen, so it gives times of day: "3 s ago" would soon be untrue."""
    if not run.is_open:
        return result(run, time, tail)
    said = message(
        dotted(headline(run), choices(run), _time_used(run, run.heartbeat_at)),
        dotted(_heartbeat(run, time), _deadline(run, time), branch(run)),
        progress.phase(run),
        progress.waits(run, time),
        *quoted(tail[-1:]),
        buttons=buttons(run),
    )
    return replace(said, open_run=run.run_id)


def result(run: Run, time: LocalTime, tail: Sequence[str] = ()) -> Message:
    if run.action == SELF_TEST:
        return self_test(run, time)
    return message(
        dotted(headline(run), choices(run), _exit(run), _took(run)),
        *caution_lines(run),
        *progress.clean_up_failures(run),
        progress.reset(run, time),
        artifact(run),
        progress.refused(run),
        progress.usage(run),
        *_evidence(run, tail),
        _last_line(run, time, None if has_left_work(run) else branch(run)),
        buttons=buttons(run),
    )


def self_test(run: Run, time: LocalTime) -> Message:
    passed = self_test_passed(run)
    return message(
        line("✅ self-test passed" if passed else "❌ self-test failed"),
        dotted(name(run), run.state, _exit(run), reasons.full(run)),
        _transcript(run),
        _last_line(run, time, branch(run) or "no git branch"),
    )


def headline_of_an_alert(run: Run) -> Line:
    return dotted(headline(run), choices(run)) or headline(run)


def alert(run: Run, time: LocalTime, tail: Sequence[str] = ()) -> Message:
    return message(
        headline_of_an_alert(run),
        *caution_lines(run),
        *progress.clean_up_failures(run),
        progress.reset(run, time),
        _labels(run),
        *_evidence(run, tail),
        None if tail else _meaning_of_its_exit(run),
        _recovery(run),
        _last_line(run, time, _last_output(run)),
        buttons=buttons(run),
    )


def record(finding: Finding, time: LocalTime, tail: Sequence[str] = ()) -> Message:
    """`tail` is shown only if it says why work on a branch was not proved."""
    run = finding.run
    age = f" ({time.ago(run.heartbeat_at)})" if run.is_open and run.heartbeat_at else ""
    span = _time_used(run, time.now) if run.is_open else _took(run)
    beat = line(_heartbeat(run, time), age)
    signs = dotted(beat, _last_output(run), _deadline(run, time), worth=90)
    return message(
        dotted(headline(run), choices(run), _exit(run), span),
        line("⚠️ overdue: ", inert(status_reason(finding, time))) if finding.suspicion else None,
        *caution_lines(run),
        *progress.clean_up_failures(run),
        progress.doing(run, time) or progress.reset(run, time),
        signs if run.is_open else None,
        dotted(branch(run), worth=40),
        _labels(run),
        _after_its_work(run, _transcript(run)),
        artifact(run),
        progress.refused(run),
        progress.usage(run),
        _after_its_work(run, _used(run)),
        *_evidence(run, tail if _failed_its_proof_on_a_branch(run) else ()),
        _recovery(run) if finding.effective_state == "failed" else None,
        None if run.is_open else _last_line(run, time, _last_output(run)),
        buttons=buttons(run),
    )


def entry(finding: Finding, time: LocalTime) -> Line:
    """One line of a list. It never says "started" of a run that the judge has given up on."""
    run = finding.run
    if finding.suspicion:
        why = inert(finding.suspicion.reason or "", 60)
        return line("⚠️ ", of_its_line(run), name(run), " overdue: ", why)
    start = line(f"{icon(run)} ", of_its_line(run), name(run), state(run))
    if run.is_open:
        beat = _liveness(run, time) or "starting"
        amiss = [w.kind for w in warnings_of(run) if isinstance(w, Quiet | Slow)]
        used, doing = _time_used(run, time.now), progress.doing(run, time)
        return dotted(start, program(run), used, beat, *amiss, doing) or start
    ended = line(start, f" {time.minute(run.completed_at or run.triggered_at)}")
    retried = "retried" if run.next_attempt else None
    return dotted(ended, program(run), reasons.brief(run), retried) or ended


def status_reason(finding: Finding, time: LocalTime) -> str:
    run = finding.run
    if finding.suspicion:
        return finding.suspicion.reason or ""
    if run.is_open:
        return (_liveness(run, time) or line("not yet started")).text
    return run.failure_reason or (run.state == "completed" and _exit(run)) or run.state


def quoted(tail: Sequence[str]) -> list[Line]:
    """Output says most at its end, so its earlier lines are the first to go."""
    return [line(code(text), worth=50 + place) for place, text in enumerate(tail)]


def _evidence(run: Run, tail: Sequence[str]) -> list[Line]:
    """A failing assertion is worth more than a list of the steps that led to it."""
    if _failed_its_proof_on_a_branch(run):
        return [line(code(text, 100), worth=89) for text in tail[-4:]]
    return quoted([text for text in tail if not cautions.repeats(text, run)])


def _failed_its_proof_on_a_branch(run: Run) -> bool:
    return run.cause == Cause.NO_PROOF and bool(run.report.worktree)


def _meaning_of_its_exit(run: Run) -> Line | None:
    meaning = _FROM_A_SHELL.get(run.exit_code or 0)
    said = f"From a shell, exit {run.exit_code} means that a program {meaning}"
    return line(said, worth=20) if meaning and run.cause == Cause.EXIT else None


def buttons(run: Run) -> list[Button]:
    if run.is_a_drill:
        return []
    log = Button("Log", ("log", str(run.number)))
    if run.is_open:
        return [*progress.answer_buttons(run), log, Button("Stop", ("cancel", str(run.number)))]
    is_part_of_more = run.parent or run.serves_other_work
    resume = [Button("Resume", ("resume", str(run.number)), once=True)] * run.can_be_resumed
    if run.state == "completed" or run.action == EXEC or run.imported or is_part_of_more:
        return [log, *resume]
    retry = Button("Retry", ("run", run.action, *run.choices), once=True)
    source = run.report.offered_by
    return [log, *resume, offered_by(source, retry) if source else retry]


def offer_button(offer: Offer) -> Button:
    words = (offer.action, *offer.choices)
    return Button(" ".join(words), ("run", *words), once=True)


def offered_by(run: int, button: Button) -> Button:
    verb, *words = button.words
    return replace(button, words=("offer", str(run), *words)) if verb == "run" else button


def status_button(run: Run) -> Button:
    return Button(run.run_id, ("status", str(run.number)))


def _attempt(run: Run) -> str | None:
    is_one_of_several = run.attempt > 1 or run.next_attempt
    return f" (attempt {run.attempt} of {run.retries + 1})" if is_one_of_several else None


def _waiting(run: Run, time: LocalTime) -> Line:
    if run.waiting_for == ITS_RETRY and run.not_before:
        return line(f"waiting for {ITS_RETRY}, until {time.second(run.not_before)}")
    return line("waiting for ", inert(run.waiting_for or "", 120))


def _heartbeat(run: Run, time: LocalTime) -> Line | str:
    if run.waiting_for:
        return _waiting(run, time)
    if run.heartbeat_at is None:
        return "starting" if run.is_open else "no heartbeat"
    return f"heartbeat {time.second(run.heartbeat_at)}"


def _last_line(run: Run, time: LocalTime, more: Piece) -> Line:
    """The last heartbeat of a finished run, which stays below any lines that are added."""
    worth = _LEAST + 1 if has_left_work(run) else 88
    return replace(line(dotted(_heartbeat(run, time), more), worth=worth), is_last=True)


def has_left_work(run: Run) -> bool:
    """Whether its message is one to decide by: on a branch, or on a batch of them."""
    has_work = (run.works_on_a_branch and run.report.worktree) or run.report.is_a_batch
    return bool(has_work) and not (run.is_open or run.is_pruned)


def _after_its_work(run: Run, detail: Line | None) -> Line | None:
    """Beside work to decide on, a detail of the run comes last and is the first to go."""
    return replace(detail, worth=_LEAST, is_last=True) if detail and has_left_work(run) else detail


def _liveness(run: Run, time: LocalTime) -> Line | None:
    if run.heartbeat_at:
        return line(f"heartbeat {time.ago(run.heartbeat_at)}")
    return _waiting(run, time) if run.waiting_for else None


def _deadline(run: Run, time: LocalTime) -> str | None:
    return f"deadline {time.second(run.deadline_at)}" if run.deadline_at else None


def _last_output(run: Run) -> str | None:
    if run.heartbeat_at is None or run.imported:
        return None
    if run.output_at is None:
        return "no output"
    silence = round(run.heartbeat_at - run.output_at)
    return f"last output {worded(silence)} before" if silence > 0 else None


def _time_used(run: Run, until: float | None) -> str | None:
    if run.started_at is None or until is None:
        return None
    used = worded(round(until - run.started_at))
    if run.usual_seconds is not None:
        return f"{used}, usually {_beside(used, worded(run.usual_seconds))}"
    if run.deadline_at is None:
        return used
    allowed = worded(run.deadline_at - run.started_at)
    return f"{_beside(allowed, used)} of {allowed}"


def _beside(other: str, duration: str) -> str:
    """Return `duration`, without its unit if `other` has the same."""
    number, *unit = duration.split()
    return number if unit == other.split()[1:] and len(unit) == 1 else duration


def _took(run: Run) -> str | None:
    if run.started_at is None or run.completed_at is None:
        return None
    return f"took {worded(run.completed_at - run.started_at)}"


def _used(run: Run) -> Line | None:
    if run.cpu_seconds is None or run.peak_memory_bytes is None:
        return None
    cpu = worded(run.cpu_seconds) if run.cpu_seconds >= 10 else f"{run.cpu_seconds:.2f} s"
    return dotted(f"CPU {cpu}", f"peak memory {size_in_words(run.peak_memory_bytes)}", worth=45)


def _exit(run: Run) -> str | None:
    said = f"exit {run.exit_code}"
    is_said = (run.failure_reason or "").endswith(said)
    is_news = run.exit_code is not None and run.exit_code >= 0 and not is_said
    has_failed_later = run.cause == Cause.STEP or (run.state == "failed" and run.report.worktree)
    misleads = run.exit_code == 0 and has_failed_later
    return said if is_news and not misleads and run.state != "cancelled" else None


def choices(run: Run) -> Span | None:
    return inert(" ".join(run.choices), 40) if run.choices else None


def branch(run: Run) -> Line | None:
    is_gone = " (removed)" if run.report.is_discarded else None
    return line("branch ", inert(run.branch, 60), is_gone) if run.branch else None


def _labels(run: Run) -> Line | None:
    labels = filter(None, (run.role, run.target_issue or run.repo))
    return dotted(program(run), *(inert(_pathless(label), 40) for label in labels), worth=30)


def pruned(run: Run) -> Message:
    return message(headline(run), line(f"Its transcript {PRUNED}. Its record and history stay."))


def _transcript(run: Run) -> Line:
    if run.is_pruned:
        return line(f"Its transcript {PRUNED}", worth=80)
    return line("transcript ", code(transcript_path(run.number)), worth=80)


def _recovery(run: Run) -> Line | None:
    return line("advice: ", inert(run.recovery, 160), worth=75) if run.recovery else None


def artifact(run: Run) -> Line | None:
    said = line("artifact ", proved(run), worth=85) if run.artifact else None
    return _after_its_work(run, said) if run.artifact == answer_path(run.number) else said


def proved(run: Run) -> Line | None:
    if run.artifact is None:
        return None
    if not run.artifact_matched:
        shown = ", ".join(map(_pathless, run.artifact.split(", ")))
        return line(code(shown, 160))
    pieces = _LINK.split(code(run.artifact, 200).text)
    parts: list[Piece] = [Span(text, "url" if n % 2 else "code") for n, text in enumerate(pieces)]
    return line(*parts)


def _pathless(text: str) -> str:
    return os.path.basename(text) if os.path.isabs(text) else text
