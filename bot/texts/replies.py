"""Answers that are not about a run's state: questions and refusals."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import itemgetter

from actions.base.durations import worded
from actions.base.phrases import first_few
from actions.health.mutes import EVERYTHING
from actions.runs.folder import transcript_path
from actions.runs.judge import EXTEND_STEP
from actions.runs.questions import TOO_LATE
from bot.texts import cautions, runs
from bot.texts.message import Button, Document, Line, Message, code, inert, line, message
from bot.texts.paging import page_at
from store.report import Caution
from store.runs import Run

_REMARKS = {
    "overlap": "It was already running, so nothing new was started.",
    "waits": "It was already waiting, so nothing new was started.",
    "ended": "It had already ended.",
    "stopping": "Stopping it.",
    "extending": f"Extending it by {worded(EXTEND_STEP)}.",
    "no runs": "Nothing is running.",
    "no pause": "No schedule to pause.",
    "no unpause": "No schedule to unpause.",
    "answered": "Your answer is in.",
    "resumed": "It has been resumed already.",
    "halted": "No more are started. Those under way go on.",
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


def usage(menu: Mapping[str, str], for_a_viewer: bool, whole: bool) -> Message:
    return message(
        line("I report on jobs with evidence. You may look at them.")
        if for_a_viewer
        else line("I run your actions and report with evidence."),
        *(line(f"/{command} – {what}") for command, what in menu.items()),
        buttons=[] if whole else [Button("All commands", ("help", "all"))],
    )


def too_old(words: Sequence[str], age: float) -> Message:
    asked = code(" ".join(words))
    return message(
        line("⏰ ", asked, f" was sent {worded(age)} ago, while I could not hear it."),
        line("It is too old to act on unasked, so nothing was started or changed."),
        buttons=[Button(f"Now: {asked.text}", tuple(words), once=True, answers=True)],
    )


def which_action(
    descriptions: Mapping[str, str | None], verb: str, skip: int, unlisted: int = 0
) -> Message:
    options = [
        _option(line("all of them"), "All", verb, name)
        if name == EVERYTHING
        else _option(line(inert(name), about and line(" – ", inert(about, 70))), name, verb, name)
        for name, about in descriptions.items()
    ]
    question = line(f"Which action shall I {verb}?")
    if unlisted:
        more = f" The machines have {unlisted:,} more than are listed: "
        question = line(question, more, code(f"/{verb} MACHINE:"), " lists one's own.")
    return _which(question, options, [verb], skip)


def which_job(names: Sequence[str], verb: str, skip: int) -> Message:
    labels = {name: "everything" if name == EVERYTHING else name for name in names}
    options = [
        _option(line(inert(label, 80)), label, verb, *name.split())
        for name, label in labels.items()
    ]
    return _which(line(f"What shall I {verb}?"), options, [verb], skip)


def which_choice(
    words: Sequence[str], choice: str, values: Sequence[str], skip: int, refused: Sequence[str] = ()
) -> Message:
    question = line(inert(" ".join(words[1:]), 80), ": which ", inert(choice, 40), "?")
    if refused:
        more = f" (and {len(refused) - 1} more)" if refused[1:] else None
        question = line(question, " ", inert(refused[0], 160), more)
    options = [_option(line(inert(value, 60)), value, *words, value) for value in values]
    return _which(question, options, words, skip)


def which_run(open_runs: Sequence[Run], verb: str, skip: int) -> Message:
    options = [
        _option(line(runs.name(run), f" {run.state}"), run.run_id, verb, run.run_id)
        for run in open_runs
    ]
    return _which(line(f"Which run shall I {verb}?"), options, [verb], skip)


def which_match(
    words: Sequence[str], given: int, matches: Sequence[Sequence[str]], skip: int
) -> Message:
    """Each match takes the place of that many words after the command."""
    verb, rest = words[0], words[1 + given :]
    options = [
        _option(line(inert(" ".join(match), 60)), " ".join(match), verb, *match, *rest)
        for match in matches
    ]
    return _which(line(code(" ".join(words), 70), ": which do you mean?"), options, words, skip)


def _option(entry: Line, label: str, *words: str) -> tuple[Line, Button]:
    return entry, Button(label, words, once=True, answers=True)


def _which(
    question: Line, options: Sequence[tuple[Line, Button]], words: Sequence[str], skip: int
) -> Message:
    listed = page_at(skip, options, itemgetter(0), words, most=_PAGE, above=[question], once=True)
    return message(*listed.lines, buttons=[*(button for _, button in listed.shown), *listed.turns])


def settled(run: Run, answer: str | None) -> Message:
    """Takes the place of a run's question."""
    if answer is None:
        outcome = line(" no longer waits for an answer.")
    elif answer == TOO_LATE:
        outcome = line(" got no answer in time.")
    else:
        outcome = line(" has its answer: ", inert(answer, 40))
    return message(line("❓ ", runs.name(run), outcome))


def unconfirmed(words: Sequence[str], has_a_branch: bool = True) -> Message:
    too_late = line("It was not confirmed in time. Nothing was started.")
    return message(_to_confirm(words, has_a_branch), too_late)


def _to_confirm(words: Sequence[str], has_a_branch: bool) -> Line:
    if words[0] == "offer":
        where = " on the branch of " if has_a_branch else " after "
        return line("Run ", inert(" ".join(words[2:])), where, inert(words[1]), "?")
    return line(f"{words[0].capitalize()} ", inert(" ".join(words[1:])), "?")


def confirm(
    words: Sequence[str],
    about: str | None,
    digest: str | None,
    good_for: float,
    step_of: Sequence[str] = (),
    in_spite_of: Sequence[Caution] = (),
    has_a_branch: bool = True,
) -> Message:
    alone = line("⚠️ It is a step of ", inert(first_few(step_of, 3)), ", and would run by itself.")
    return message(
        _to_confirm(words, has_a_branch),
        *cautions.lines(in_spite_of),
        alone if step_of else None,
        line(inert(about, 300), worth=50) if about else None,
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
