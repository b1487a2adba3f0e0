"""The messages of a run that waits at an agent's limit, or for the answer to its question."""

from actions.agents.agent.resets import TRY_EVERY, TRY_FOR
from actions.agents.report import AgentQuestion
from actions.base.durations import worded
from bot.texts import progress, runs
from bot.texts.message import ROOM, Line, Message, code, dotted, inert, line, message, units
from bot.texts.times import LocalTime
from store.cause import Cause
from store.report import AgentLimit, Question
from store.runs import Run

_OPTIONS_SHARE = 0.6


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
        body = _words(words.text, [*words.offered], room, line("in full: ", source))
    return message(head, *body, foot, buttons=progress.answer_buttons(run))


def _words(text: str, offered: list[str], room: int, pointer: Line) -> list[Line]:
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
