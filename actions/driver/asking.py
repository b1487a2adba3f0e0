"""Asks the operator a question and waits for the answer, and counts down a driver's waits."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from actions.base import clock
from actions.driver.context import DriverContext
from actions.driver.outcome import Failure, stop_if_told
from actions.driver.own_run import say
from actions.driver.retrying import keep_trying
from actions.runs import questions
from store.cause import Cause
from store.report import Question, Report

_LOOK_AGAIN = 0.1


async def ask(
    context: DriverContext, question: Question, within: float, if_unanswered: Failure
) -> str:
    """Return the option chosen. The question goes into the report, whose reader posts it."""
    options, countdown = question.options, Countdown(within)
    question = replace(question, id=f"{time.monotonic_ns():x}", until=countdown.ends_at)
    say(f"waiting for an answer: runvigil answer {context.spec.run_id} {'|'.join(options)}")
    context.report(Report(question=question))
    keep_trying(context.write_progress)
    while (answer := questions.answer_to(context.folder, question.id)) is None:
        stop_if_told()
        if countdown.left < 0:
            questions.leave_answer(context.folder, question.id, questions.TOO_LATE)
        elif countdown.has_moved():
            context.report(Report(question=replace(question, until=countdown.ends_at)))
        await asyncio.sleep(_LOOK_AGAIN)
    context.amend(question=None)
    if answer not in options:
        raise if_unanswered
    if answer == options[-1]:
        raise Failure(Cause.CANCELLED, None)
    return answer


def awake() -> float:
    """A timer that stands still while the machine sleeps."""
    return clock.now().tick


class Countdown:
    """A wait, and the time of day at which the operator is told that it will end."""

    def __init__(self, seconds: float, timer: Callable[[], float] = awake) -> None:
        self._timer, self._end = timer, timer() + seconds
        self.ends_at = clock.now().at + seconds

    @property
    def left(self) -> float:
        return self._end - self._timer()

    def has_moved(self) -> bool:
        """Bring `ends_at` up to date. Return whether a sleep or a set clock has changed it."""
        ends_at = clock.now().at + self.left
        if has_moved := abs(ends_at - self.ends_at) > clock.JITTER:
            self.ends_at = ends_at
        return has_moved
