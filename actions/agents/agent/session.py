"""An agent's turns until its last: it may meet a limit on the way, or ask a question."""

import asyncio
import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from actions.agents.agent import question, resets, roles, spending
from actions.agents.agent.action import AgentAction, AgentLaunch
from actions.agents.agent.adapter import Call, StreamState
from actions.agents.agent.stream import ADAPTERS
from actions.agents.agent.turn import AgentTurn, CustomTurn, StreamTurn
from actions.agents.report import AgentQuestion, AgentReport
from actions.base import clock
from actions.base.durations import worded
from actions.base.local_zone import local_zone
from actions.base.masking import showable
from actions.driver import answers
from actions.driver.asking import Countdown, ask
from actions.driver.context import DriverContext
from actions.driver.limits import LIMITS, Halt
from actions.driver.outcome import Failure, stop_if_told
from actions.driver.own_run import say
from actions.driver.retrying import keep_trying
from actions.keeper import tree
from actions.runs.folder import ANSWER
from store.cause import Cause
from store.report import AgentLimit, Question, Report

RESUME_PROMPT = (
    "Your last turn was interrupted or did not meet its checks. Look at the present state of the "
    "files, then finish the same task. Do nothing beyond it."
)
AFTER_A_LIMIT = (
    "Your last turn was cut off by a usage limit. The files are as you left them: go on with the "
    "same task from there."
)

_ABOUT_TESTS = Path(__file__).with_name("prompts") / "about_tests"
_LOOK_AGAIN = 0.2
_LONGEST_WORDS = 500


def _about_tests(action: AgentAction) -> list[str]:
    """The rule on tests for the agent's role, if any. An owner's prompt does not replace it."""
    works_to_a_proof = action.access == "write" and action.proof.command
    role = action.cycle_role or ("worker" if works_to_a_proof else None)
    return [(_ABOUT_TESTS / f"{role}.md").read_text("utf-8").strip()] if role else []


class AgentSession:
    def __init__(
        self, context: DriverContext, launch: AgentLaunch, hear: Callable[[bytes], None]
    ) -> None:
        self._context, self._launch, self._hear = context, launch, hear
        self._action = action = launch.action
        self._has_sessions = not launch.custom_command and ADAPTERS[action.agent].can_resume
        shape = answers.Findings if action.proof.findings else roles.SHAPES.get(action.cycle_role)
        self._schema = shape.model_json_schema() if shape else None
        self._about_tests = _about_tests(action)
        self._zone = local_zone()
        self._id = launch.resumes.session if launch.resumes else None
        self._state = StreamState(session_id=self._id)
        self._earlier = context.earlier_folder if self._id else None
        if self._earlier:
            self._state.spending.totals = spending.kept_totals(self._earlier.path)
        self._follow_ups: list[str] = []
        self._retries: resets.Tries | None = None
        self._limited_since = 0.0
        self._was_corrected = False

    def run_turns(self, scratch: Path) -> AgentTurn:
        """Take turns until the agent has finished. Return the last turn, or raise Failure."""
        tree.adopt_orphans()
        while True:
            turn = self._next_turn()
            if (follow_up := self._take(turn, scratch)) is None:
                return turn
            self._state = turn.state.for_the_next_turn()
            reported = AgentReport.of(self._context.progress)
            self._id = reported.session_id if self._has_sessions else None
            (self._context.folder.path / ANSWER).unlink(missing_ok=True)
            if self._follow_ups[-1:] != [follow_up]:
                self._follow_ups.append(follow_up)

    def _next_turn(self) -> AgentTurn:
        shared = self._context, self._action, self._state, self._hear
        if command := self._launch.custom_command:
            return CustomTurn(*shared, command)
        return StreamTurn(*shared, ADAPTERS[self._action.agent])

    def _take(self, turn: AgentTurn, scratch: Path) -> str | None:
        """Take one turn. Return what the agent is to be told next, if it must go on."""
        try:
            with self._keeping_totals(turn.state):
                turn.take(*keep_trying(self._prepare, scratch))
        except Failure as failure:
            if failure.cause not in LIMITS:
                self._context.amend(limit=None)
                raise
            self._wait_out_the_limit(failure, turn.state)
            return AFTER_A_LIMIT
        self._retries = None
        self._context.amend(limit=None)
        is_idle = not (turn.state.answer or turn.state.tool_calls or self._launch.custom_command)
        if self._follow_ups and is_idle:  # What it changed before is no sign that it has finished.
            raise Failure(Cause.NO_RESULT, "the agent was told to go on, and did nothing")
        return self._answer_its_question(turn.state.answer) if self._may_ask else None

    @contextmanager
    def _keeping_totals(self, state: StreamState) -> Iterator[None]:
        """Save the session's totals, also in the resumed run's folder, where a retry will look."""
        try:
            yield
        finally:
            if self._has_sessions:
                for folder in filter(None, [self._context.folder, self._earlier]):
                    spending.keep_totals(folder.path, state.lasting_totals)

    def _prepare(self, scratch: Path) -> tuple[Call, Path]:
        folder, action = self._context.folder.path, self._action
        if schema_file := folder / "schema.json" if self._schema else None:
            schema_file.write_text(json.dumps(self._schema))
        (folder / "prompt.md").write_text(self._prompt(), "utf-8", errors="replace")
        model, arguments = action.model, action.extra_args
        call = Call(action.access, action.cwd, model, arguments, self._id, schema_file, scratch)
        return call, folder / "prompt.md"

    def _prompt(self) -> str:
        """The next turn's prompt. An agent with no session to continue is told everything again."""
        if self._id:
            pieces = self._follow_ups[-1:] or [RESUME_PROMPT]
        else:
            is_told = self._may_ask and self._launch.is_told_how_to_ask(self._has_sessions)
            pieces = [self._launch.prompt or "", *self._about_tests]
            pieces += [*[question.HOW_TO_ASK] * is_told, *self._follow_ups]
        return "\n\n".join([*pieces, answers.instruction(self._schema)] if self._schema else pieces)

    def _wait_out_the_limit(self, failure: Failure, state: StreamState) -> None:
        now, action = clock.now(), self._action
        reported = resets.believable(state.resets_at, now.at)
        words = "" if reported else state.error or failure.quote or ""
        resets_at = reported or resets.stated_in(words, now.at, self._zone)
        if state.was_served or self._retries is None:
            self._retries, self._limited_since = resets.Tries(since=now.tick), now.at
        limit = AgentLimit(action.agent, failure.cause, self._limited_since, resets_at)
        waits = action.on_limit == "wait" and not action.overspent(self._context.progress)
        reset_tick = resets_at and now.tick + resets_at - now.at
        if not waits or (retry_tick := self._retries.next_at(reset_tick, now.tick)) is None:
            self._context.report(Report(limit=limit))
            if waits:
                tried_for = worded(now.tick - self._retries.since)
                failure.reason = f"{failure.reason}, still after {tried_for}"
            raise failure
        countdown = Countdown(retry_tick - now.tick, resets.timer_for(words, resets_at, now.at))
        say(f"{failure.cause}: trying {action.agent} again in {worded(round(countdown.left))}")
        self._context.report(Report(limit=replace(limit, retry_at=countdown.ends_at)))
        with self._context.on_hold():
            while countdown.left > 0:
                if countdown.has_moved():
                    self._context.report(Report(limit=replace(limit, retry_at=countdown.ends_at)))
                time.sleep(_LOOK_AGAIN)
                stop_if_told()

    @property
    def _may_ask(self) -> bool:
        """An answer that must have a shape has no room for a question."""
        action = self._action
        is_free = self._schema is None and action.cycle_role != "debugger"
        return is_free and action.questions is not False

    def _answer_its_question(self, last_words: str) -> str | None:
        was_corrected, self._was_corrected = self._was_corrected, False
        try:
            asked = question.read(last_words)
        except answers.InvalidAnswer as fault:
            if was_corrected and isinstance(fault, question.MisplacedQuestion):
                return None
            if was_corrected:
                raise Failure(Cause.NO_RESULT, f"it asked no valid question: {fault}") from None
            self._check_the_budget()
            self._was_corrected = True
            return question.correction(fault)
        if asked is None:
            return None
        self._check_the_budget()
        return question.reply(asked, self._ask(asked))

    def _ask(self, asked: question.Asked) -> int:
        within = self._action.answer_within
        numbers = [str(number) for number in range(1, len(asked.options) + 1)]
        text, *offered = (
            showable(each, self._launch.secrets)[:_LONGEST_WORDS]
            for each in (asked.question, *asked.options)
        )
        words = {} if self._action.share_output == "none" else AgentQuestion(text, offered).extra
        posed = Question("agent", [*numbers, "stop"], extra=words)
        silence = Failure(Cause.UNANSWERED, f"its question had no answer in {worded(within)}")
        say(str(asked))
        with self._context.on_hold():
            chosen = int(asyncio.run(ask(self._context, posed, within, silence)))
        say(f"the answer is {chosen}")
        return chosen

    def _check_the_budget(self) -> None:
        if why := self._action.overspent(self._context.progress):
            raise Halt(Cause.BUDGET, why)
