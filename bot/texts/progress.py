"""What a driver's report adds to a run's messages: its phase, waits, cost and question."""

from actions.base.phrases import first_few
from bot.texts import cautions
from bot.texts.message import Button, Line, dotted, inert, line
from bot.texts.times import LocalTime
from store.report import Question
from store.runs import Run

PAST_A_CAUTION = "caution"
"""The kind of a pipeline's question whether to go on in spite of its cautions."""

_ANSWERS = {
    "yes": "Yes, run it",
    "no": "No, stop here",
    "again": "Another round",
    "accept": "Accept",
    "stop": "Stop here",
}


def doing(run: Run, time: LocalTime) -> Line | None:
    """What an open run is doing. It gives an age, so it is not for a card."""
    if waiting := waits(run, time):
        return waiting
    step, at = run.report.last_step, run.report.last_step_at
    if not (run.is_open and step and at):
        return phase(run)
    return line(f"{step}, {time.ago(at)}", worth=92)


def phase(run: Run) -> Line | None:
    if not run.is_open or not run.report.phase:
        return None
    waits = line(": waiting for your answer", _about(run)) if run.report.question else None
    return line(inert(run.report.phase, 70), waits, worth=92)


def waits(run: Run, time: LocalTime) -> Line | None:
    """The answer or the limit that a run waits for, unless its phase already says so."""
    limit, report = run.report.limit, run.report
    if run.askers and not (report.question and report.phase):
        who = _about(run) if report.question else line(" to ", inert(first_few(run.askers, 2), 90))
        return line("waiting for your answer", who, worth=93)
    if not (run.is_open and limit and limit.retry_at):
        return None
    agent, next_try = inert(limit.agent, 40), time.minute(limit.retry_at)
    return line("waiting for ", agent, f" ({limit.cause}), next try at {next_try}", worth=93)


def _about(run: Run) -> Line | None:
    asked = run.report.question
    is_of_a_caution = asked and asked.kind == PAST_A_CAUTION
    return cautions.in_brackets(run.caution_kinds) if is_of_a_caution else None


def reset(run: Run, time: LocalTime) -> Line | None:
    """When the usage limit resets at which the run has failed."""
    limit = run.report.limit
    if run.state != "failed" or not limit or limit.retry_at or not limit.resets_at:
        return None
    return line(inert(limit.agent, 40), f" resets at {time.minute(limit.resets_at)}", worth=96)


def usage(run: Run) -> Line | None:
    report = run.report
    return dotted(
        inert(str(model), 40) if (model := report.extra.get("model")) else None,
        f"{report.tokens:,} tokens" if report.tokens else None,
        f"{report.cost_usd:.2f} USD" if (report.cost_usd or 0) >= 0.005 else None,
        worth=35,
    )


def refused(run: Run) -> Line | None:
    stated = run.report.extra.get("refused")  # Unchecked, and it must not hold up an alert.
    tools = [*map(str, stated)] if isinstance(stated, list) else []
    return line("was refused ", inert(first_few(tools, 3), 90), worth=88) if tools else None


def clean_up_failures(run: Run) -> list[Line]:
    failures = run.report.clean_up_failures or []
    return [line("❌ its clean-up ", inert(why, 100), worth=95) for why in failures[:2]]


def answer_by(question: Question, time: LocalTime) -> Line:
    return line(f"Without an answer it fails at {time.minute(question.until)}.")


def answer_buttons(run: Run) -> list[Button]:
    if (question := run.report.question) is None:
        return []
    words = ("answer", str(run.number), question.id)
    labels = _ANSWERS | ({"yes": "Yes, go on"} if question.kind == PAST_A_CAUTION else {})
    return [
        Button(labels.get(option, option), (*words, option), once=True, answers=True)
        for option in question.options
    ]
