"""A driver's side of a question. Whoever takes in its report tells the operator."""

import asyncio
import time
from dataclasses import replace

from actions.driver.context import DriverContext
from actions.driver.countdown import Countdown
from actions.driver.outcome import Failure, stop_if_told
from actions.driver.transcript import say
from actions.driver.trouble import outlast
from actions.runs import questions
from store.cause import Cause
from store.report import Question, Report

_LOOK_AGAIN = 0.1


async def ask(
    context: DriverContext, question: Question, within: float, if_unanswered: Failure
) -> str:
    options, countdown = question.options, Countdown(within)
    question = replace(question, id=f"{time.monotonic_ns():x}", until=countdown.ends_at)
    say(f"waiting for an answer: runvigil answer {context.spec.run_id} {'|'.join(options)}")
    context.report(Report(question=question))
    outlast(context.write_progress)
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
