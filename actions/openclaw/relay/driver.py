"""Drives a relay: sends one message to an agent, reads its answer, and tells the requester once.

Each message is sent as the session that receives it. That costs one turn, and the gateway then has
no second agent to hand the answer to, so no two agents answer each other.
"""

import asyncio
import os
import time
from contextlib import suppress
from dataclasses import replace

from actions.base.masking import mask
from actions.driver.child import told_to_stop
from actions.driver.context import DriverContext
from actions.driver.outcome import Failure, Proved
from actions.driver.own_run import say
from actions.driver.proof import Prover
from actions.keeper import files
from actions.openclaw.gateway import (
    SLOW_START,
    Gateway,
    GatewayError,
    NoSession,
    SessionMessage,
    Unconfirmed,
)
from actions.openclaw.relay.action import RelayLaunch
from actions.openclaw.relay.route import SENT, TOKEN_VARIABLE, Route, is_awaited, stamp
from actions.runs.folder import answer_path
from store.cause import Cause
from store.report import Report

_TO_THE_TARGET = "answer in this turn, and that is carried back. Send it no other way"
_TO_THE_REQUESTER = "this is its only result. Do not answer it, and do not send it again"

_MESSAGES_READ = 30
_SURELY_KEPT = 1500
_FIRST_LOOK, _SLOWEST_LOOK = 0.1, 2.0


def drive(context: DriverContext, launch: RelayLaunch) -> Proved:
    assert launch.route is not None
    return asyncio.run(_relay(context, launch.route))


async def _relay(context: DriverContext, route: Route) -> Proved:
    # Taken out, so that a proof command does not inherit it.
    gateway = Gateway(route.url, route.caller, os.environ.pop(TOKEN_VARIABLE, None))
    prover = Prover(context.own_run, context.launch.action)
    context.report(Report(pid=os.getpid(), phase=f"for {route.target}"))
    try:
        reply = await _Exchange(context, route, replace(gateway, timeout=SLOW_START)).reply()
        answer = mask(f"[{route.target}] {reply}", context.spec.secrets)
        context.folder.leave_answer(answer)
        prover.hear(say(answer))
        proved = prover.prove(reply)
    except Failure as failure:
        why = ": ".join(filter(None, [failure.reason, failure.quote]))
        with suppress(Failure):  # The first failure is the one to record.
            await _push(context, gateway, route, f"[runvigil] To {route.target}: {why}")
        raise
    await _push(context, gateway, route, answer)
    proved.artifact = proved.artifact or answer_path(context.folder.number)
    return proved


async def _push(context: DriverContext, gateway: Gateway, route: Route, result: str) -> None:
    if route.reply_to is None or is_awaited(context.folder.path):
        return
    note = f"{stamp(context.spec.run_id)} {_TO_THE_REQUESTER}."
    try:
        await gateway.send(route.reply_to, f"{mask(result, context.spec.secrets)}\n\n{note}")
    except GatewayError as error:
        lost = "may not have reached" if isinstance(error, Unconfirmed) else "did not reach"
        reason = f"{route.target} answered, but that {lost} {route.sender}"
        raise Failure(Cause.GATEWAY, reason, str(error)) from None


class _Exchange:
    def __init__(self, context: DriverContext, route: Route, gateway: Gateway) -> None:
        self._folder = context.folder.path
        self._route = route
        self._gateway = gateway
        self._report = context.report
        self._stamp, message = stamp(context.spec.run_id), (context.launch.prompt or "").strip()
        # We know our message in the history by its stamp, and the history cuts long texts.
        head = route.tag if len(message) < _SURELY_KEPT else f"{route.tag} {self._stamp}"
        self._text = f"{head} {message}\n\n{self._stamp} {_TO_THE_TARGET}."
        self._was_tried = False
        self._turn: str | None = None
        """The gateway's id for the turn that our message starts."""

    async def reply(self) -> str:
        """Wait for the answer. The keeper enforces the deadline, and leaves time to report it."""
        talk = asyncio.create_task(self._send_and_wait())
        while not talk.done():
            if told_to_stop.is_set():
                talk.cancel()
                raise self._stopped()
            await asyncio.wait([talk], timeout=_FIRST_LOOK)
        return talk.result()

    async def _send_and_wait(self) -> str:
        try:
            # Read with the sender's rights, so that the running gateway has its say as well.
            earlier = {said.id for said in await self._read()}
            self._was_tried = True
            with suppress(Unconfirmed):  # The history will tell. It is never sent again.
                self._turn = await self._gateway.send(self._route.session, self._text)
        except GatewayError as error:
            raise Failure(Cause.GATEWAY, "not sent", str(error)) from None
        say(f"sent to {self._route.target}" if self._turn else "sent, and not confirmed")
        self._report(Report(last_step=SENT, last_step_at=int(time.time())))
        pause = _FIRST_LOOK
        while True:
            await asyncio.sleep(pause)
            pause = min(2 * pause, _SLOWEST_LOOK)
            with suppress(GatewayError):  # The turn goes on while the gateway is hard to reach.
                if (reply := await self._poll_for_the_answer(earlier)) is not None:
                    return reply

    async def _poll_for_the_answer(self, earlier: set[str]) -> str | None:
        turn = await self._read_the_turn(earlier)
        if turn and not turn[-1].is_an_answer and await self._gateway.is_idle(self._route.session):
            # Read again: the answer may have come between the two calls.
            turn = await self._read_the_turn(earlier) or turn
            if not turn[-1].is_an_answer:
                raise self._unanswered(turn[-1])
        return turn[-1].text if turn and turn[-1].is_an_answer else None

    async def _read_the_turn(self, earlier: set[str]) -> list[SessionMessage]:
        news = [said for said in await self._read() if said.id not in earlier]
        ours = (said.run_id for said in news if not said.is_own and self._stamp in said.text)
        self._turn = self._turn or next(ours, None)
        return [said for said in news if self._turn and said.run_id == self._turn]

    async def _read(self) -> list[SessionMessage]:
        with suppress(NoSession):  # An agent that never spoke has none until the first send.
            return (await self._gateway.history(self._route.session, _MESSAGES_READ)).messages
        return []

    def _unanswered(self, last: SessionMessage) -> Failure:
        target = self._route.target
        if last.is_an_error:
            return Failure(Cause.AGENT_ERROR, f"{target}'s turn failed", last.text)
        return Failure(Cause.NO_RESULT, f"{target} ended its turn with no answer")

    def _stopped(self) -> Failure:
        how_far = "sent with no confirmation, and" if self._was_tried else "not sent, and"
        how_far = "started, but" if self._turn else how_far
        if (self._folder / files.CANCEL).exists():
            return Failure(Cause.CANCELLED, f"{how_far} cancelled")
        return Failure(Cause.DEADLINE, f"{how_far} timed out")
