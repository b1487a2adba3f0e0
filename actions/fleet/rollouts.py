"""`all:upgrade`: an action on every machine that offers it, a few at a time, until one fails."""

import hashlib
import json
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Any

from actions.base.clock import Moment
from actions.base.phrases import first_few
from actions.base.refusal import Refusal
from actions.catalogue.catalogue import BUILT_IN, SELF_TEST
from actions.fleet import requests
from actions.fleet.packets import MOST_REPORTED, caution_kinds
from actions.fleet.roster import ALL
from actions.fleet.view import REPORT
from store import fleet, marks, outbox
from store.cause import SKIPPED
from store.database import Reader, Store, Writer
from store.fleet import Forwarded, Machine, Rollout, Stage
from store.outbox import Notice

_AWAKE_AT = "fleet", "rolling out at"
_NOTE_AWAKE_EVERY = 10.0
_A_PLAIN_SKIP = "cancelled", SKIPPED, 1
"""A later attempt follows a failure."""


class RolloutCard(Notice, kind="rollout"):
    """Its episode is the roll-out's key."""


class RolloutEnded(Notice, kind="rollout_ended"):
    """Likewise."""


@dataclass(frozen=True, slots=True)
class Proposal:
    words: list[str]
    """The command for each machine."""
    targets: dict[str, str | None]
    silent: list[str]
    step_of: list[str]
    """The pipelines that guard the action on some of the machines."""

    @property
    def digest(self) -> str:
        """A yes holds only for these machines, and their actions as they are."""
        return hashlib.sha256(
            json.dumps([self.words, sorted(self.targets.items())]).encode()
        ).hexdigest()


def is_for_all(word: str) -> bool:
    return word.lower().startswith(f"{ALL}:")


async def propose(db: Reader, asked: Sequence[str]) -> Proposal:
    """Silent machines come last, so that they hold up no other."""
    action, choices = asked[0].partition(":")[2], asked[1:]
    offers = await _offers_of(db, action)
    if not offers:
        remedy = "Give it remote = true in the settings of each machine that is to run it."
        raise Refusal("No machine offers that action", remedy, action)
    silent = {machine.name for machine in await fleet.unseen_since(db, 0)}
    in_order = sorted(offers, key=lambda name: (name in silent, name.casefold()))
    targets = {name: offers[name].get("digest") for name in in_order}
    step_of = sorted({offer["step_of"] for offer in offers.values() if "step_of" in offer})
    unheard = [name for name in targets if name in silent]
    return Proposal(["run", action, *choices], targets, unheard, step_of)


async def _offers_of(db: Reader, action: str) -> dict[str, dict[str, Any]]:
    """By machine, the facts of its `OfferReport`."""
    built_in = action.lower().replace("_", "-")
    if built_in == SELF_TEST:
        return {each.name: {} for each in await fleet.machines(db) if not each.invitation}
    if not action or built_in in BUILT_IN:
        raise Refusal(f"{ALL}: takes an action or {SELF_TEST}", f"As in {ALL}:upgrade.")
    offers = await fleet.reports(db, "offer", states=[action.casefold()])
    found = {offer.machine: offer.facts for offer in offers}
    await _refuse_if_one_may_be_missed(db, action, found)
    return found


async def _refuse_if_one_may_be_missed(db: Reader, action: str, found: Container[str]) -> None:
    """Or "all" would be said of fewer machines than offer the action."""
    faults = await fleet.reports(db, "problem", states=[REPORT])
    cut = [fault.machine for fault in faults if fault.facts.get("cuts") == "offers"]
    if unsure := [machine for machine in cut if machine not in found]:
        limit = f"the limit of {MOST_REPORTED:,} remote actions"
        cause = f"{first_few(unsure, 3)} may offer that too, past {limit}"
        remedy = "Nothing was started. Set remote = true on fewer there, or run it on each machine."
        raise Refusal(cause, remedy, action)


async def advance(store: Store, parallel: int, now: Moment) -> bool:
    """Return whether any is still under way."""
    if not (under_way := await fleet.open_rollouts(store.read)):
        return False
    awake_at = await marks.get(store.read, *_AWAKE_AT) or 0
    for seen in under_way:
        if await _next_form(store.read, seen, parallel, awake_at, now.at) != seen:
            async with store.write() as tx:
                before = await fleet.get_rollout(tx, seen.key) or seen
                later = await _next_form(tx, before, parallel, awake_at, now.at)
                await _move(tx, before, later, now)
    if abs(now.at - awake_at) > _NOTE_AWAKE_EVERY:
        async with store.write() as tx:
            await marks.put(tx, *_AWAKE_AT, now.at)
    return True


async def _next_form(
    db: Reader, rollout: Rollout, parallel: int, awake_at: float, now: float
) -> Rollout:
    """Like any request, a yes is not acted on by a hub that comes back much later."""
    standings = dict(rollout.standings)
    for name in rollout.at("going"):
        request = await fleet.get_request(db, _key(rollout, name))
        standings[name] = [*_standing(request, await fleet.get_machine(db, name))]
    later = replace(rollout, standings=standings)
    is_too_late = now - max(awake_at, rollout.began_at) > requests.LIFETIME
    if is_too_late and later.unasked and not _is_halted(later):
        standings[later.unasked[0]] = ["failed", "not started: the hub was down for too long"]
    if not _is_halted(later):
        for name in later.unasked[: max(0, parallel - len(later.at("going")))]:
            standings[name] = ["going", ""]
    else:
        for name in later.at("going"):
            request = await fleet.get_request(db, _key(rollout, name))
            if request and request.claim is None:  # It has not been reached, and now need not be.
                del standings[name]
    return later if later.at("going") else replace(later, ended_at=now)


async def _move(tx: Writer, before: Rollout, later: Rollout, now: Moment) -> None:
    for name in set(later.at("going")) - set(before.standings):
        if await fleet.get_machine(tx, name):
            wish = later.wish | {"approves": later.targets[name]}
            asked = Forwarded(_key(later, name), name, wish, False, now.at, now.tick, now.boot)
            await fleet.add_request(tx, replace(asked, follows=True))
    for name in set(before.at("going")) - set(later.at("going")):
        await requests.let_go(tx, _key(later, name), now.at)
    await fleet.save_rollout(tx, later)
    await outbox.revise(tx, requests.SUBJECT, RolloutCard, later.key)
    if later.ended_at and later.chat is not None:
        ended = RolloutEnded().addressed(
            "rollout", now.at, later.key, chat=later.chat, topic=later.topic
        )
        await outbox.post(tx, ended)


def _standing(request: Forwarded | None, machine: Machine | None) -> tuple[Stage, str]:
    if request is None or machine is None:
        return "unknown", "it was removed from the fleet"
    answer = request.answer or {}
    run = answer.get("run") or {}
    if request.state == "expired":
        return "failed", "it was not reached, and nothing was started"
    if request.state in ("in doubt", "unknown") or (
        request.state == "following" and machine.is_silent
    ):
        return "unknown", "it is out of reach"
    if request.state in ("waiting", "following"):
        return "going", ""
    if run.get("state") == "completed":
        return "completed", " ".join(caution_kinds(run))
    if (run.get("state"), run.get("failure_reason"), run.get("attempt")) == _A_PLAIN_SKIP:
        return "skipped", ""
    if run:
        reason = f": {run['failure_reason']}" if run.get("failure_reason") else ""
        return "failed", f"{run.get('run_id')} {run.get('state')}{reason}"[:200]
    why = (
        ". ".join(filter(None, [answer.get("text"), answer.get("remedy")])) or "it did not say why"
    )
    return "failed", f"not started: {why}"[:200]


def _is_halted(rollout: Rollout) -> bool:
    return bool(rollout.is_stopped or rollout.at("failed") or rollout.at("unknown"))


def _key(rollout: Rollout, machine: str) -> str:
    return f"{rollout.key} {machine}"
