"""A cycle's progress. What a model wrote arrives here only if it may be shared, and is code."""

from collections.abc import Sequence

from actions.agents.cycle import board
from actions.agents.report import GapQuestion, OpenGap
from actions.base.durations import worded
from actions.base.phrases import first_few
from bot.texts import progress, reasons, runs
from bot.texts.message import (
    Button,
    Line,
    Message,
    code,
    counted,
    dotted,
    inert,
    line,
    message,
    page,
)
from bot.texts.news import silently
from bot.texts.times import LocalTime
from bot.texts.wording import wording
from store.report import Question
from store.runs import Run

_PHASES = {"IDLE": "⏸", "PLANNING": "🧭", "WORKING": "🔨", "REVIEWING": "🔎", "COMPLETE": "🏁"}


def phase(facts: board.PhaseEntered, has_a_result: bool = False) -> Message:
    now, before = facts.phase, facts.after
    left = {"failed": facts.failed, "still running": facts.running} if now == "COMPLETE" else {}
    undone = [
        line(f"{len(names)} {how}: ", inert(first_few(names, 3), 150))
        for how, names in left.items()
        if names
    ]
    icon, what = ("⚠️", "ended, but not whole") if undone else (_PHASES[now], now.lower())
    said = message(
        dotted(
            line(f"{icon} ", title(facts), f": {what}"),
            f"{before.lower()} took {worded(facts.took)}" if before != "IDLE" else None,
            f"{worded(facts.in_all)} in all" if now == "COMPLETE" else None,
        ),
        *undone,
    )
    return said if now == "COMPLETE" and not has_a_result else silently(said)


def batch(facts: board.Batch) -> Message:
    done, total = facts.done, facts.total
    head = dotted(
        line("📊 ", title(facts), f": {done}/{total} done ({done / total:.0%})"),
        f"about {worded(facts.time_left)} left" if facts.time_left else None,
    )
    return silently(_listing(head, [line("✅ ", _worker(each)) for each in facts.workers]))


def part_failed(facts: board.PartFailed, child: Run | None, tail: Sequence[str]) -> Message:
    why = reasons.full(child) if child else code(facts.reason or "no reason given", 160)
    running = ", ".join(facts.running)
    return message(
        line("❌ ", title(facts), ": ", _name(facts.worker), " failed: ", why or "cancelled"),
        line(_worker(facts.worker), worth=45),
        *runs.quoted(tail),
        line("still running: ", inert(running, 80)) if running else line("nothing else is running"),
        buttons=[Button("Log", ("log", str(child.number))) if child else None],
    )


@wording(board.GapsFound)
def gap(facts: board.GapsFound) -> Message:
    found = f": the review found {counted(len(facts.gaps), 'gap')}"
    head = line("🔁 ", title(facts), f"{found} · {loop_of(facts.loop, facts.loops)} · back to work")
    return _listing(head, [*map(_gap, facts.gaps)])


def gap_question(run: Run, question: Question, view: LocalTime) -> Message:
    asked = GapQuestion.of(question)
    found = f": the review still finds {counted(len(asked.gaps), 'gap')}"
    head = line("❓ ", runs.name(run), f"{found} · loop {asked.loop}")
    until = progress.answer_by(question, view)
    return _listing(head, [*map(_gap, asked.gaps)], until, progress.answer_buttons(run))


@wording(board.ProofFailed)
def proof_failed(facts: board.ProofFailed) -> Message:
    what = line(title(facts), ": ", inert(facts.reason or "failed", 200))
    shown = runs.quoted(facts.assertion or [])
    if facts.repair is None:
        return message(line("❌ ", what), *shown, line("The debugger is looking into it."))
    head = dotted(line("🔧 ", what), f"repair {facts.repair} of {facts.repairs}")
    return silently(message(head, *shown))


@wording(board.Diagnosed)
def diagnosis(facts: board.Diagnosed) -> Message:
    said = message(
        line("🩺 ", title(facts), f": diagnosis of {facts.of}"),
        line(code(facts.text, 300)) if facts.text else line(reasons.WITHHELD.strip()),
        line("in full: ", code(facts.file)),
    )
    return silently(said) if facts.is_minor else said


def _listing(
    head: Line | None, entries: list[Line], foot: Line | None = None, buttons: Sequence[Button] = ()
) -> Message:
    listed = page([head], entries, [foot])
    return message(*listed.lines, buttons=[*buttons, runs.MORE if listed.left else None])


def loop_of(loop: int, most: int) -> str:
    return f"loop {loop}{' of' if loop <= most else ', past its'} {most}"


def _gap(facts: OpenGap) -> Line:
    return line(f"part {facts.part} · {facts.kind}", cause_and_fix(facts.cause, facts.fix))


def cause_and_fix(cause: str | None, fix: str | None) -> Line:
    said = dotted(cause and code(cause, 120), fix and line("fix: ", code(fix, 120)))
    return line(": ", said) if said else line(reasons.WITHHELD)


def _worker(facts: board.Worker) -> Line | None:
    about = line(" ", code(facts.about, 50)) if facts.about else None
    model = inert(facts.model, 30) if facts.model else None
    return dotted(line(_name(facts), about), model, f"{facts.seconds or 0:.0f} s")


def _name(worker: board.Worker) -> Line:
    return line(inert(worker.name, 40))


def title(facts: board.BoardNotice) -> Line:
    return line(inert(facts.title, 64))
