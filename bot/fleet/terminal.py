"""A verb at the hub's terminal that names a machine. The service carries the request."""

import asyncio
import sys
import time
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from actions.base import clock
from actions.base.masking import showable
from actions.base.refusal import Refusal
from actions.catalogue.catalogue import BUILT_IN
from actions.fleet import packets, requests, rollouts, roster
from actions.fleet.packets import Outcome
from actions.runs import service_lock
from bot import records
from bot.app import App
from bot.commands import dispatch
from bot.commands.contract import Command, Request
from bot.commands.results import DEADLINE, INTERRUPTED, Result
from bot.fleet import relayed_texts, rollout_texts, texts
from bot.fleet.settings import Fleet
from bot.fleet.views import fleet_of, run_record
from bot.records import Record
from bot.terminal import waiting
from bot.terminal.carrier import confirm
from bot.terminal.verb import note_in_audit
from bot.texts.times import rfc3339
from store import fleet as stored
from store.fleet import Forwarded, Rollout

_LONGEST = 256
_LOOK_EVERY = 0.05
_SAY_SO_AFTER = 3.0
_NO_SERVICE = "The hub's service is not running", "Only it reaches the machines: runvigil serve"


@dataclass
class Printed(Result):
    """A result that was made elsewhere, and is only to be printed."""

    said: str
    form: Record

    async def text(self, app: App, shared: bool) -> str:
        return self.said

    async def record(self, app: App, shared: bool) -> Record:
        return self.form


async def ask(app: App, machine: str, command: Command, request: Request, as_typed: str) -> Result:
    """`request` is as that machine knows it."""
    options = dict(request.options)
    yes, allowed = options.pop("yes", False), command.verb.remote_options if command.verb else ()
    if unfit := sorted(options.keys() - {*allowed}):
        cause = f"--{unfit[0].replace('_', '-')} does not work for another machine"
        raise Refusal(cause, f"Leave it out, or use {machine}'s own terminal.")
    if len(" ".join(map(str, [*request.words[1:], *options.values()]))) > _LONGEST:
        raise Refusal(f"That is over the limit of {_LONGEST} characters", "Give only names.")
    words = request.words
    if words[0] == "run" and request.subject in BUILT_IN:
        words, options = words[1:], {}
    approves = await _approval(app, machine, words, yes)
    if not (only_looks := dispatch.only_looks(words)):
        await note_in_audit(app, as_typed, "passed on")
    waiting.catch_ctrl_c(pressed := asyncio.Event())
    asked = packets.Request(words=words, options=options, approves=approves)
    passed_on = await _pass_on(app, machine, asked, only_looks, follows=not only_looks)
    passed_on = await _answered(app, passed_on, pressed)
    waiting.let_ctrl_c_through()
    if passed_on.state != "answered":
        return await _without_an_answer(app, passed_on)
    return result_of(machine, Outcome.model_validate(passed_on.answer), pressed.is_set())


async def _approval(app: App, machine: str, words: list[str], yes: bool) -> str | None:
    """The machine's last report says what needs one. A run's id begins with its action's name."""
    name, *own = words
    action = own[0].casefold() if own and name in ("run", "resume") else ""
    action = action.rpartition("-")[0] if name == "resume" else action
    offers = await stored.reports(app.store.read, "offer", of=machine, states=[action])
    offer = offers[0].facts if offers else {}
    # A guarded step asks only in the chat.
    if (digest := offer.get("digest")) and not offer.get("step_of") and not yes:
        confirm(what := f"{machine}:{' '.join(own)}", f"Run {what}?")
    return str(digest) if digest else None


async def _pass_on(
    app: App, machine: str, wish: packets.Request, only_looks: bool, follows: bool
) -> Forwarded:
    if not service_lock.is_served(app.store.folder):
        raise Refusal(*_NO_SERVICE)
    now, asked = clock.now(), wish.model_dump(exclude_defaults=True)
    request = Forwarded(uuid.uuid4().hex, machine, asked, only_looks, now.at, now.tick, now.boot)
    async with app.store.write() as tx:
        await stored.add_request(tx, request := replace(request, follows=follows))
    return request


async def _answered(app: App, request: Forwarded, pressed: asyncio.Event) -> Forwarded:
    """Ctrl-C withdraws a request that has not arrived, and cancels a run that is waited for."""
    db, began, has_said_so, has_cancelled = app.store.read, time.monotonic(), False, False
    pause = _pauses(app)
    while True:
        machine = await roster.find(db, request.machine)
        request = await stored.get_request(db, request.key) or request
        run = (answer := request.answer or {}).get("run") or {}
        has_begun = run.get("state") != "triggered" or run.get("waiting_for")
        is_late = machine.is_silent or (not run and time.monotonic() - began > _SAY_SO_AFTER)
        if request.state == "following" and (answer.get("until") != "started" or not has_begun):
            if pressed.is_set() and answer.get("started_nothing"):  # It is someone else's.
                break
            if pressed.is_set() and not has_cancelled:
                has_cancelled = True
                waiting.let_ctrl_c_through()
                cancel = packets.Request(words=["cancel", str(run.get("run_id"))])
                await _pass_on(app, machine.name, cancel, only_looks=False, follows=False)
        elif (
            request.state != "waiting"
            or pressed.is_set()
            or (request.only_looks and machine.is_silent)
            or requests.seconds_left(request, clock.now()) <= 0
        ):
            break
        if is_late and not (has_said_so or request.only_looks):
            has_said_so = True
            print(texts.waiting_for(machine, app.local_time()).text, file=sys.stderr)
        await pause()
    async with app.store.write() as tx:
        await requests.let_go(tx, request.key, clock.now().at)
    return await stored.get_request(db, request.key) or request


def result_of(machine: str, outcome: Outcome, was_interrupted: bool) -> Result:
    """What a machine has answered, under its name."""
    text = relayed_texts.for_a_terminal(machine, outcome.text or "")
    if outcome.result == "refused":
        raise Refusal(text.rstrip("."), showable(outcome.remedy))
    if (status := outcome.exit_status) is None or (outcome.until and not outcome.run):
        raise Refusal(f"{machine} gave no result", "Look at its status before you ask again.")
    if not outcome.run:
        form = outcome.form or {}
        lists = form.keys() & {"records", "problems"}
        form |= {key: [_qualified(machine, each) for each in form[key]] for key in lists}
        return Printed(text, form, exit_status=status)
    if outcome.started_nothing:
        print(f"{machine} has that run already, so nothing new was started.", file=sys.stderr)
    run = _qualified(machine, outcome.run)
    if outcome.until in ("ended", "tested") and run.get("state") != "completed":
        status = status or 1  # We have stopped waiting, so it is no success.
    if was_interrupted and status not in (0, DEADLINE) and outcome.until != "tested":
        status = INTERRUPTED
    return Printed(texts.remote_record(run).text, run, exit_status=status)


async def _without_an_answer(app: App, request: Forwarded) -> Result:
    """Unknown is neither a failure nor a success, so only `status` exits 0 for it."""
    if not request.only_looks:
        raise texts.refusal_of(request)
    machine = await roster.find(app.store.read, request.machine)
    fleet, time = await fleet_of(app, request.machine), app.local_time()
    assert fleet is not None
    name, *words = request.wish["words"]
    if name != "status":
        raise Refusal(texts.unreachable(machine, time), "Ask again when it is back.")
    meant = next(iter(words), request.wish.get("options", {}).get("run_id"))
    listed = [
        run_record(run)  # What was open when it was last seen is neither running nor failed.
        for run in fleet.runs
        if meant in (None, run.run_id, run.run_id.rpartition("-")[0])
    ]
    form = records.report(app, name, 0, [], []) | {
        "records": listed,
        "records_checked": len(listed),
    }
    form |= records.jobs(fleet.wrong) | records.problems(app, fleet.problems)
    form["stale_since"] = rfc3339(machine.last_seen_at)
    return Printed(texts.out_of_reach(machine, request, fleet, time).text, form)


async def roll_out(app: App, settings: Fleet, request: Request) -> Result:
    """A roll-out is always waited for. Ctrl-C starts no more, and lets those under way finish."""
    if not service_lock.is_served(app.store.folder):
        raise Refusal(*_NO_SERVICE)
    proposal = await rollouts.propose(app.store.read, request.words[1:])
    if not request.options.get("yes"):
        what, about = " ".join(request.words[1:]), rollout_texts.about(proposal, settings.parallel)
        confirm(what, f"{about} Run {what}?")
    await note_in_audit(app, " ".join(request.words), "passed on")
    each = packets.Request(words=proposal.words).model_dump()
    rollout = Rollout(request.key, each, proposal.targets, clock.now().at)
    if proposal.silent:
        print(rollout_texts.waiting_for(proposal), file=sys.stderr)
    pause = _pauses(app)
    waiting.catch_ctrl_c(pressed := asyncio.Event())
    async with app.store.write() as tx:
        await stored.add_rollout(tx, rollout)
    while not rollout.ended_at:
        if pressed.is_set() and not rollout.is_stopped:
            waiting.let_ctrl_c_through()
            async with app.store.write() as tx:
                await stored.stop_rollout(tx, rollout.key)
        await pause()
        rollout = await stored.get_rollout(app.store.read, rollout.key) or rollout
    text, status = rollout_texts.result(rollout).text, int(not rollout.has_passed)
    return Printed(text, _record_of(rollout), exit_status=status)


def _record_of(ended: Rollout) -> Record:
    standings = {name: ended.standings.get(name, ["not started", ""]) for name in ended.targets}
    cautions = ended.cautions
    state = "completed" if ended.has_passed else "cancelled" if ended.was_skipped else "failed"
    return {
        "action": " ".join(ended.wish["words"][1:]),
        "state": state,
        "machines": [
            {
                "name": name,
                "state": stage,
                "reason": (stage != "completed" and why) or None,
                "caution_kinds": cautions.get(name, []),
            }
            for name, (stage, why) in standings.items()
        ],
    }


def _pauses(app: App) -> Callable[[], Awaitable[None]]:
    """Between two looks at the store, where only the service brings news."""
    was_served = True

    async def pause() -> None:
        nonlocal was_served
        await asyncio.sleep(_LOOK_EVERY)
        if not (is_served := service_lock.is_served(app.store.folder)) and was_served:
            print("The hub's service has stopped. Still waiting.", file=sys.stderr)
        was_served = is_served

    return pause


def _qualified(machine: str, record: dict[str, Any]) -> dict[str, Any]:
    keys = "run_id", "action", "job", "subject"
    named = {key: f"{machine}:{record[key]}" for key in keys if record.get(key)}
    return record | named | {"machine": machine}
