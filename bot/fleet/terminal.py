"""A verb at the hub's terminal that names a machine. The service carries the request."""

import asyncio
import sys
import time
import uuid
from collections.abc import Awaitable, Callable, Sequence, Set
from dataclasses import replace
from typing import Any

import typer

from actions.base import clock
from actions.base.refusal import Refusal
from actions.fleet import requests, rollouts, roster
from actions.fleet.packets import Outcome, Request
from actions.runs import service_lock
from bot import records
from bot.app import App
from bot.fleet import relayed_texts, rollout_texts, texts
from bot.fleet.settings import Fleet
from bot.terminal import waiting
from bot.terminal.verb import note_in_audit
from store import fleet as stored
from store.cause import Cause
from store.fleet import Forwarded, Rollout

_ONLY_LOOK = ("status", "log", "history")
_START_A_RUN = ("run", "resume", "self-test")
_REMOTE_FLAGS = {"--wait", "--yes", "--json"}
_LONGEST = 256
_LOOK_EVERY = 0.05
_SAY_SO_AFTER = 3.0
_NO_SERVICE = "The hub's service is not running", "Only it reaches the machines: runvigil serve"


async def carry_out(app: App, settings: Fleet, words: Sequence[str], flags: Set[str]) -> int | None:
    """Return the exit status, or None if the words name nothing but the hub's own."""
    verb, *rest = words
    if verb == "run" and rollouts.is_for_all(rest[0]):
        return await _roll_out(app, settings, rest, flags)
    found = await roster.resolve(app.store.read, rest, app.settings.catalogue.taken_names)
    if found is None:
        return None
    machine, own = found
    if unfit := sorted(flags - _REMOTE_FLAGS):
        cause = f"{unfit[0]} does not work for another machine"
        raise Refusal(cause, f"Leave it out, or use {machine}'s own terminal.")
    if len(" ".join(own)) > _LONGEST:
        raise Refusal(f"That is over the limit of {_LONGEST} characters", "Give only names.")
    if verb == "run" and own[:1] in (["self-test"], ["failure-test"], ["status"], ["check"]):
        verb, *own = own
    wish = Request(words=[verb, *own], approves=await _confirmed(app, machine, verb, own, flags))
    only_looks = verb in _ONLY_LOOK or wish.words == ["check"]
    if not only_looks:
        await note_in_audit(app, " ".join(words), "passed on")
    waits = "--wait" in flags or verb in ("cancel", "self-test")
    follows = waits or verb in _START_A_RUN
    with waiting.ctrl_c() as pressed:
        request = await _pass_on(app, machine, wish, only_looks, follows)
        request = await _answered(app, request, waits, pressed)
    return await _show(app, request, flags, waits, pressed.is_set())


async def _confirmed(
    app: App, machine: str, verb: str, own: list[str], flags: Set[str]
) -> str | None:
    """A run's id begins with its action's name."""
    action = own[0].casefold() if own and verb in _START_A_RUN else ""
    action = action.rpartition("-")[0] if verb == "resume" else action
    offers = await stored.reports(app.store.read, "offer", of=machine, states=[action])
    offer = offers[0].facts if offers else {}
    # A guarded step asks only in the chat.
    if (digest := offer.get("digest")) and not offer.get("step_of"):
        _confirm(f"{machine}:{' '.join(own)}", None, flags)
    return str(digest) if digest else None


def _confirm(what: str, about: str | None, flags: Set[str]) -> None:
    if "--yes" not in flags:
        if not sys.stdin.isatty():
            raise Refusal(f"{what} needs confirmation", "Add --yes, or ask from a terminal.")
        typer.confirm(" ".join(filter(None, [about, f"Run {what}?"])), abort=True, err=True)


async def _pass_on(
    app: App, machine: str, wish: Request, only_looks: bool, follows: bool
) -> Forwarded:
    if not service_lock.is_served(app.store.folder):
        raise Refusal(*_NO_SERVICE)
    now, asked = clock.now(), wish.model_dump(exclude_defaults=True)
    request = Forwarded(uuid.uuid4().hex, machine, asked, only_looks, now.at, now.tick, now.boot)
    async with app.store.write() as tx:
        await stored.add_request(tx, request := replace(request, follows=follows))
    return request


async def _answered(app: App, request: Forwarded, waits: bool, pressed: asyncio.Event) -> Forwarded:
    """Ctrl-C withdraws a request that has not arrived, and cancels a run that is waited for."""
    db, began, has_said_so, has_cancelled = app.store.read, time.monotonic(), False, False
    pause = _pauses(app)
    while True:
        machine = await roster.find(db, request.machine)
        request = await stored.get_request(db, request.key) or request
        run = (answer := request.answer or {}).get("run") or {}
        has_begun = run.get("state") != "triggered" or run.get("waiting_for")
        is_late = machine.is_silent or (not run and time.monotonic() - began > _SAY_SO_AFTER)
        if request.state == "following" and (waits or not has_begun):
            if pressed.is_set() and answer.get("started_nothing"):  # It is someone else's.
                break
            if pressed.is_set() and not has_cancelled:
                has_cancelled = True
                waiting.let_ctrl_c_through()
                cancel = Request(words=["cancel", str(run.get("run_id"))])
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


async def _show(
    app: App, request: Forwarded, flags: Set[str], waits: bool, was_interrupted: bool
) -> int:
    name, verb = request.machine, request.wish["words"][0]
    if request.state != "answered":
        return await _show_no_answer(app, request, flags)
    outcome = Outcome.model_validate(request.answer)
    text = relayed_texts.for_a_terminal(name, outcome.text or "")
    if outcome.result == "refused" or (verb in _START_A_RUN and not outcome.run):
        cause, _, remedy = text.partition("\n")
        raise Refusal(cause.rstrip("."), remedy)
    if outcome.started_nothing:
        print(f"{name} has that run already, so nothing new was started.", file=sys.stderr)
    run = outcome.run and _qualified(name, outcome.run)
    form = outcome.form or run or {}
    if verb == "status" and not outcome.form:
        listed = [run] if run else []
        form = records.report(app, verb, 0, [], [])
        form |= {"records_checked": len(listed), "records": listed}
    elif outcome.form:
        lists = form.keys() & {"records", "problems"}
        form = form | {key: [_qualified(name, each) for each in form[key]] for key in lists}
    if run and verb == "self-test":
        form = form | records.command_status(run.get("state") == "completed")
    if "--json" in flags:
        records.show(form)
    else:
        print(texts.remote_record(run).text if run and request.follows else text)
    if run and verb in _START_A_RUN:
        is_open = run.get("state") in ("triggered", "started")
        if run.get("state") == "completed" or (not waits and (is_open or run.get("started_at"))):
            return 0
        is_overdue, status = run.get("cause") == Cause.DEADLINE, run.get("exit_code")
        is_a_status = isinstance(status, int) and -128 < status < 256  # A shell takes 256 for 0.
        return waiting.of_a_failure(is_overdue, was_interrupted, status if is_a_status else None)
    return int(verb in ("check", "failure-test") and bool(form.get("exit_code")))


async def _show_no_answer(app: App, request: Forwarded, flags: Set[str]) -> int:
    """Unknown is neither a failure nor a success, so only `status` exits 0 for it."""
    verb, view = request.wish["words"][0], app.local_time()
    if not request.only_looks:
        cause, _, remedy = texts.fate(request, request.state).text[2:].partition("\n")
        raise Refusal(cause.strip(), remedy)
    machine = await roster.find(app.store.read, request.machine)
    fleet = await app.fleet(request.machine)
    assert fleet is not None
    said = texts.out_of_reach(machine, request, fleet, view)
    if verb != "status":
        raise Refusal(said.lines[0].text[2:], "Ask again when it is back.")
    if "--json" in flags:
        records.show(records.of_an_unseen_machine(app, machine, fleet, request.wish["words"][1:]))
    else:
        print(said.text)
    return 0


async def _roll_out(app: App, settings: Fleet, asked: list[str], flags: Set[str]) -> int:
    """It always waits. Ctrl-C starts no more, and lets those under way finish."""
    if not service_lock.is_served(app.store.folder):
        raise Refusal(*_NO_SERVICE)
    proposal = await rollouts.propose(app.store.read, asked)
    _confirm(" ".join(asked), rollout_texts.about(proposal, settings.parallel), flags)
    await note_in_audit(app, " ".join(["run", *asked]), "passed on")
    wish = Request(words=proposal.words).model_dump()
    rollout = Rollout(uuid.uuid4().hex, wish, proposal.targets, clock.now().at)
    if proposal.silent:
        print(rollout_texts.waiting_for(proposal), file=sys.stderr)
    pause = _pauses(app)
    with waiting.ctrl_c() as pressed:
        async with app.store.write() as tx:
            await stored.add_rollout(tx, rollout)
        while not rollout.ended_at:
            if pressed.is_set() and not rollout.is_stopped:
                waiting.let_ctrl_c_through()
                async with app.store.write() as tx:
                    await stored.stop_rollout(tx, rollout.key)
            await pause()
            rollout = await stored.get_rollout(app.store.read, rollout.key) or rollout
    if "--json" in flags:
        records.show(records.rollout(rollout))
    else:
        print(rollout_texts.result(rollout).text)
    return int(not rollout.has_passed)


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
