"""What keeps a driver from starting more: an agent's limit, or a budget that is spent."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from actions.catalogue.action import BudgetedAction
from actions.catalogue.launch import Launch
from actions.driver.child import told_to_stop
from actions.driver.context import DriverContext
from actions.driver.outcome import Failure
from actions.driver.own_run import say
from actions.keeper import files
from store.cause import Cause
from store.report import AgentLimit, Report
from store.runs import Run

LIMITS = (Cause.USAGE_LIMIT, Cause.RATE_LIMIT, Cause.LOGIN, Cause.BAD_KEY)

_LOOK_AGAIN = 0.1

Amount = TypeVar("Amount", int, float)


class Halt(Failure):
    """A limit or a spent budget, which would fail any further child too. It is alerted once."""


def halt_of(child: Run) -> Halt | None:
    if child.state != "failed" or child.cause is None:
        return None
    if child.cause == Cause.BUDGET:
        return Halt(child.cause, child.own_reason)
    if child.cause not in LIMITS:
        return None
    return Halt(child.cause, child.own_reason, child.quote, child.quote_withheld)


class ChildLimits:
    """Adds up what a parent's children spend, and pauses its deadline while one waits."""

    def __init__(self, context: DriverContext) -> None:
        self._context = context
        self._children: dict[int, Run] = {}

    def take_in(self, child: Run) -> None:
        """Bring the parent's report up to date with a child's latest state."""
        is_held = (
            child.is_open and (self._context.folder_of(child.number).path / files.HOLD).exists()
        )
        self._context.hold(child.number, is_held)
        known, self._children[child.number] = self._children.get(child.number), child
        if known is None or (known.report, known.state) != (child.report, child.state):
            used = self.used
            self._context.amend(
                input_tokens=used.input_tokens,
                output_tokens=used.output_tokens,
                cost_usd=used.cost_usd,
                limit=self._limit(),
                askers=self._askers() or None,
            )
        if child.report.question and not (known and known.report.question):
            say(f"{child.run_id} has a question: runvigil log {child.run_id}")

    @property
    def used(self) -> Report:
        reports = [child.report for child in self._children.values()]
        return Report(
            input_tokens=_total(report.input_tokens for report in reports),
            output_tokens=_total(report.output_tokens for report in reports),
            cost_usd=_total(report.cost_usd for report in reports),
        )

    def check(self, agent: str | None = None) -> None:
        """Raise Halt if a child has failed at a limit of `agent` (or any), or at the budget."""
        for child, limit in self._limited(is_open=False):
            if agent in (None, limit.agent):
                raise halt_of(child) or Halt(Cause(limit.cause), limit.cause)
        self.check_the_budget()

    def halt_with(self, child: Run) -> None:
        """Raise the child's Halt, if any. A spent budget is worded with the parent's totals."""
        if halt := halt_of(child):
            if halt.cause == Cause.BUDGET:
                self.check_the_budget()
            raise halt

    def check_the_budget(self) -> None:
        action = self._context.launch.action
        if isinstance(action, BudgetedAction) and (why := action.overspent(self.used)):
            raise Halt(Cause.BUDGET, why)

    async def clear_to_start(self, agent: str) -> None:
        """Wait while another child waits for that agent's limit to end, then `check`."""
        while not told_to_stop.is_set():
            if not any(limit.agent == agent for _, limit in self._limited(is_open=True)):
                break
            await asyncio.sleep(_LOOK_AGAIN)
        self.check(agent)

    def narrowed(self, launch: Launch) -> Launch:
        """The child's launch, with its budget cut to what is left of the parent's."""
        own, action = self._context.launch.action, launch.action
        if isinstance(own, BudgetedAction) and isinstance(action, BudgetedAction):
            return replace(launch, action=action.within(own, self.used))
        return launch

    def _limited(self, *, is_open: bool) -> list[tuple[Run, AgentLimit]]:
        """The children that wait at a limit, or those that have failed at one."""
        return [
            (child, limit)
            for child in self._children.values()
            if (limit := child.report.limit)
            and not child.next_attempt
            and child.is_open == is_open == (limit.retry_at is not None)
        ]

    def _askers(self) -> list[str]:
        return [asker for child in self._children.values() for asker in child.askers]

    def _limit(self) -> AgentLimit | None:
        limited = self._limited(is_open=True) or self._limited(is_open=False)
        if not limited:
            return None
        limit, told = limited[0][1], self._context.progress.limit
        # Children that meet it one after the other are one incident.
        return replace(limit, since=told.since) if told and told.agent == limit.agent else limit


def _total(amounts: Iterable[Amount | None]) -> Amount | None:
    known = [amount for amount in amounts if amount is not None]
    return round(sum(known), 9) if known else None
