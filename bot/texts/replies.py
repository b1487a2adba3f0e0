"""Answers that are not about a run's state: questions and refusals."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from actions.base.durations import worded
from actions.runs.folder import transcript_path
from actions.runs.judge import EXTEND_STEP
from bot.texts import runs
from bot.texts.message import (
    Button,
    Document,
    Line,
    Message,
    code,
    inert,
    line,
    message,
    page,
)
from store.runs import Run

_REMARKS = {
    "overlap": "It was already running, so nothing new was started.",
    "ended": "It had already ended.",
    "stopping": "Stopping it.",
    "extending": f"Extending it by {worded(EXTEND_STEP)}.",
    "no runs": "Nothing is running.",
    "no pause": "No schedule to pause.",
    "no unpause": "No schedule to unpause.",
    "answered": "Your answer is in.",
    "resumed": "It has been resumed already.",
    "declined": "Nothing was started.",
}

_PAGE = 12


def refusal(cause: str, remedy: str, value: str | None) -> Message:
    named = line(": ", code(value, 70)) if value else None
    advice = remedy if remedy.endswith("/help.") else inert(remedy, 250)
    return message(line("🚫 ", inert(cause), named), line(advice))


def note(about: str) -> Message:
    return message(remark(about))


def remark(about: str) -> Line:
    return line(_REMARKS[about])


def too_old(words: Sequence[str], age: float) -> Message:
    asked = code(" ".join(words))
    return message(
        line("⏰ ", asked, f" was sent {worded(age)} ago, while I could not hear it."),
        line("It is too old to act on unasked, so nothing was started or changed."),
        buttons=[Button(f"Now: {asked.text}", tuple(words), once=True)],
    )


def which_action(descriptions: Mapping[str, str | None], verb: str, skip: int) -> Message:
    entries = {
        name: line(name, about and line(" – ", inert(about, 70)))
        for name, about in descriptions.items()
    }
    return _which(line(f"Which action shall I {verb}?"), entries, (verb,), skip)


def which_choice(words: Sequence[str], choice: str, values: Sequence[str], skip: int) -> Message:
    question = line(inert(" ".join(words[1:]), 80), ": which ", inert(choice, 40), "?")
    return _which(question, {value: line(inert(value, 60)) for value in values}, words, skip)


def which_run(open_runs: Sequence[Run], verb: str, skip: int) -> Message:
    entries = {run.run_id: line(runs.name(run), f" {run.state}") for run in open_runs}
    return _which(line(f"Which run shall I {verb}?"), entries, (verb,), skip)


def _which(question: Line, entries: Mapping[str, Line], words: Sequence[str], skip: int) -> Message:
    names = list(entries)[skip:]
    listed = page([question], [entries[name] for name in names[:_PAGE]], out_of=len(names))
    shown = names[: listed.shown]
    more = Button("More", ("more", str(skip + listed.shown), *words), once=True)
    answers = [Button(name, (*words, name), once=True, answers=True) for name in shown]
    return message(*listed.lines, buttons=[*answers, more if listed.left else None])


def confirm(
    words: Sequence[str], about: str | None, digest: str | None, good_for: float
) -> Message:
    return message(
        line(f"{words[0].capitalize()} ", inert(" ".join(words[1:])), "?"),
        line(inert(about, 200), worth=50) if about else None,
        line(f"Confirm within {worded(good_for)}."),
        buttons=[
            Button("Yes, run it", tuple(words), once=True, answers=True, approves=digest),
            Button("No", ("decline",), once=True, answers=True),
        ],
    )


def log(run: Run, tail: Sequence[str]) -> Message:
    head = runs.headline(run)
    if run.share_output == "none":
        return message(
            head,
            line("Its output stays on the machine: ", code('share_output = "none"')),
            line("Read it there with ", code(f"runvigil log {run.run_id}")),
        )
    where = line("transcript ", code(transcript_path(run.number)), worth=40)
    shown = message(head, *runs.quoted(tail), where if tail else line("It has no output."))
    whole = Button("Whole transcript", ("transcript", str(run.number)))
    return replace(shown, buttons=[whole] if tail and run.share_output == "file" else [])


def transcript(run: Run, content: bytes) -> Message:
    return Message([runs.headline(run)], document=Document(f"{run.run_id}.txt", content))
