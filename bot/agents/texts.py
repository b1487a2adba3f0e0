"""The wording of a cycle's progress, a backlog's digest, and an agent's waits and answers.

What a model wrote is shown only if it may be shared, and always as code.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from actions.agents import account
from actions.agents.account import DocumentName, RunAnswer
from actions.agents.agent.resets import TRY_EVERY, TRY_FOR
from actions.agents.agent.roles import Review
from actions.agents.cycle import board
from actions.agents.report import AgentQuestion, GapQuestion, OpenGap
from actions.base.durations import worded
from actions.base.phrases import first_few
from actions.driver.answers import Findings
from bot.texts import cautions, pipelines, progress, reasons, runs
from bot.texts.message import (
    ROOM,
    Button,
    Document,
    Line,
    Message,
    and_more,
    code,
    counted,
    dotted,
    how_many_fit,
    inert,
    line,
    message,
    page,
    units,
)
from bot.texts.news import silently
from bot.texts.times import LocalTime
from bot.texts.wording import wording
from store.cause import Cause, as_tests
from store.report import BY_GRAVITY, AgentLimit, Question
from store.runs import Run
from store.steps import Step, StepRun, StepRuns

_PHASES = {"IDLE": "⏸", "PLANNING": "🧭", "WORKING": "🔨", "REVIEWING": "🔎", "COMPLETE": "🏁"}
_WIDTHS = (64, 100), (40, 70), (28, 50), (20, 40), (12, 30)
"""What a task's name and its reason are cut to in a digest, in turn, until all tasks fit."""
_ROOM_FOR_COUNTS = line(": 999 with cautions, 999 failed")
_MOST_BUTTONS = 60
_OPTIONS_SHARE = 0.6
_EXTENSIONS: dict[DocumentName, str] = {"diff": ".diff", "answer": "-answer.md", "plan": "-plan.md"}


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


def batch(facts: board.Batch, run: Run | None = None, parts: StepRuns = ()) -> Message:
    """`run` is the cycle, unless it is one that an outside program reports."""
    done, total = facts.done, facts.total
    head = dotted(
        line("📊 ", title(facts), f": {done}/{total} done ({done / total:.0%})"),
        f"about {worded(facts.time_left)} left" if facts.time_left else None,
    )
    children, entries = {step.name: child for step, child in parts}, []
    for each in facts.workers:
        mark = pipelines.step_mark(run, each.name, children.get(each.name)) if run else None
        icon, kinds = mark or ("✅", [])
        entries.append(line(f"{icon} ", _worker(each), cautions.in_brackets(kinds)))
    return silently(_listing(head, entries))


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
    what = line(title(facts), ": ", inert(as_tests(facts.reason or "failed"), 200))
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


def digest(said: Message, run: Run, tasks: StepRuns) -> Message:
    """List the tasks under the headline. If room is short, details go, then tasks that passed.

    The tasks' own lines take the place of the run's cautions.
    """
    head, *rest = (each for each in said.lines if not each.is_first)
    before = run.report.tasks_done_before
    sums = dotted(f"{before} done before" if before else None, progress.usage(run), worth=86)
    top, fixed = [head], [sums, *(each for each in rest if each.worth > 85)]
    layouts = [[_task(task, *_WIDTHS[0], in_full=True) for task in tasks]]
    layouts += [[_task(task, *widths) for task in tasks] for widths in _WIDTHS]
    entries = next((e for e in layouts if how_many_fit([*top, *fixed], e) == len(tasks)), None)
    listed = {kind for _, child in tasks if child and entries for kind in child.caution_kinds}
    if not (run.passed_with or listed.issuperset(run.caution_kinds)):
        top.append(cautions.summary(run.caution_kinds))
    if entries is None:
        tasks, fixed = sorted(tasks, key=_most_pressing_first), [*fixed, _ROOM_FOR_COUNTS]
        entries = [_task(task, *_WIDTHS[-2]) for task in tasks]
    shown = how_many_fit([*top, *fixed], entries)
    repeated = (progress.usage(run), runs.artifact(run) if tasks else None)
    rest = [each for each in rest if each not in repeated]
    lines = [*top, *entries[:shown], _left_out(tasks[shown:]), sums, *rest]
    buttons = [_task_button(step, child) for step, child in tasks if child][:_MOST_BUTTONS]
    return replace(said, lines=[*filter(None, lines)], buttons=[*buttons, *said.buttons])


def _most_pressing_first(task: StepRun) -> tuple[int, int]:
    """A task that has failed has had its own alert. One with a caution has only this line."""
    _, child = task
    if child and child.passed_with:
        return 0, BY_GRAVITY.index(child.passed_with[0])
    return {"failed": 1, "completed": 3}.get(child.state if child else "", 2), 0


def _left_out(tasks: StepRuns) -> Line | None:
    ended = [child for _, child in tasks if child]
    counts = {
        "with cautions": sum(bool(child.passed_with) for child in ended),
        "failed": sum(child.state == "failed" for child in ended),
    }
    which = ", ".join(f"{count} {how}" for how, count in counts.items() if count)
    return line(and_more(len(tasks)), which and f": {which}") if tasks else None


def _task(task: StepRun, width: int, reason_width: int, in_full: bool = False) -> Line:
    step, child = task
    if child is None:
        return line("▫️ ", inert(step.name, width), " not started")
    cancelled = " cancelled" if child.state == "cancelled" else None
    start = line(f"{runs.icon(child)} ", inert(step.name, width), cancelled)
    why = None if cancelled else reasons.within(child, reason_width, with_its_quote=in_full)
    kinds = cautions.named(child.caution_kinds) if child.caution_kinds else None
    more: Line | None = None
    if in_full and child.report.cautions:
        more = cautions.files_of(child.report.cautions[0], room=40)
    elif in_full:
        more = runs.proved(child) if child.state == "completed" else progress.phase(child)
    return dotted(start, why, kinds, more) or start


def _task_button(step: Step, child: Run) -> Button:
    return Button(inert(step.name, 40).text, ("status", str(child.number)))


def limit(run: Run, met: AgentLimit, view: LocalTime) -> Message:
    if met.resets_at:
        plan = f"It goes on after the reset, at {view.minute(met.resets_at)}."
    else:
        plan = f"It tries again every {worded(TRY_EVERY)}, for up to {worded(TRY_FOR)}."
    needs_you = met.cause in (Cause.LOGIN, Cause.BAD_KEY)
    return message(
        line("⏸ ", runs.name(run), " waits for ", inert(met.agent, 40), f": {met.cause}"),
        line(plan, " Its work so far is kept."),
        line("Log in again on its machine.") if needs_you else None,
        buttons=runs.buttons(run),
    )


def question(run: Run, asked: Question, within: Run | None, view: LocalTime) -> Message:
    """An agent's question. `within` is the run's parent, if it has one."""
    of = line(" (", dotted(runs.name(within), runs.choices(within)), ")") if within else None
    head, foot = line("❓ ", runs.name(run), of, " has a question"), progress.answer_by(asked, view)
    source = code(f"runvigil log {run.run_id}")
    words = AgentQuestion.of(asked)
    if words.text is None or run.share_output == "none":
        body = [line("share_output withholds its words. Read them with ", source)]
    else:
        room = ROOM - units(head.text + foot.text) - 2
        body = _question_and_options(words.text, [*words.offered], room, line("in full: ", source))
    return message(head, *body, foot, buttons=progress.answer_buttons(run))


def _question_and_options(text: str, offered: list[str], room: int, pointer: Line) -> list[Line]:
    """The question and its options, cut to fit. Every option is shown, however long the others."""
    room -= len("\n1. ") * len(offered)
    each = whole = room
    is_cut = units(text + "".join(offered)) > room
    if is_cut:
        room -= units(pointer.text) + 1
        each = max(round(room * _OPTIONS_SHARE), room - units(text)) // len(offered)
        whole = room - sum(min(units(option), each) for option in offered)
    options = [line(f"{n}. ", code(option, each)) for n, option in enumerate(offered, 1)]
    return [line(code(text, whole)), *options, *[pointer] * is_cut]


def remarks(said: Sequence[RunAnswer]) -> list[Line]:
    """The lines that sum up these answers, all of which may be shared."""
    return [*filter(None, [_summary(said)])]


def document_button(run: Run, name: DocumentName) -> Button:
    return Button(name.title(), ("document", str(run.number), name))


def document(run: Run, name: DocumentName, content: bytes) -> Message:
    caption = dotted(line("📎 ", runs.name(run)), runs.choices(run), name)
    return replace(message(caption), document=Document(run.run_id + _EXTENSIONS[name], content))


def not_sent(run: Run, name: DocumentName) -> Message:
    if run.share_output != "file":
        return message(runs.headline(run), line(f'Its {name} needs share_output = "file".'))
    return message(runs.headline(run), line(f"It has no {name}, or that has been pruned."))


def _summary(said: Sequence[RunAnswer]) -> Line | None:
    last = account.summary(said)
    if last is None or not isinstance(last.report, Findings | Review):
        return None
    words = code(last.showable(last.report.summary), 120)
    if isinstance(last.report, Review):
        return line("review: ", words, worth=91) if words.text else None
    levels = Counter(finding.level for finding in last.report.findings)
    counts = ", ".join(counted(count, level) for level, count in sorted(levels.items()))
    return dotted(line("report: ", words), counts or "no findings", worth=91)
