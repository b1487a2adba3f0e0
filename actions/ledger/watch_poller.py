"""Reads many watches side by side, and waits for none of them for long."""

import asyncio
import logging
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass

from actions.base import clock
from actions.base.owner_paths import on_its_own_thread
from actions.base.refusal import Refusal
from actions.catalogue.launch import Launch, Request
from actions.ledger import content, git_watch, watches
from actions.ledger.context import LedgerContext
from actions.ledger.watches import Reading, Unreadable
from actions.openclaw.gateway import GatewayError, NoSession
from actions.openclaw.relay.route import not_set_up
from actions.runs import output, reconciler, waiting
from actions.runs.folder import RunFolder
from store import runs
from store.errors import StoreError
from store.ledger import WatchState, split_watch

MESSAGES_READ = 8
GIVEN_UP_AFTER = 30.0
"""A watch that takes this long is unknown until it answers."""

_FIRST_SIGHT_WITHIN = 10.0
_SLOWEST_LOOK_AT_A_PROBE = 1.0
_PROBE_OUTPUT = 1_000_000
_GITS_AT_ONCE = threading.Semaphore(4)

log = logging.getLogger(__name__)

Key = tuple[int, str]
"""An entry's number, and one of its watches."""


@dataclass(frozen=True, slots=True)
class Look:
    before: WatchState
    reading: Reading


@dataclass(frozen=True, slots=True)
class _UnderWay:
    before: WatchState
    task: asyncio.Task[Reading]
    since: float


class WatchPoller:
    """A slow reading goes on, and a later call collects it: no watch is read twice at once."""

    def __init__(self) -> None:
        self._under_way: dict[Key, _UnderWay] = {}

    async def look(
        self, context: LedgerContext, wanted: dict[Key, WatchState], timeout: float
    ) -> dict[Key, Look]:
        """Return the readings that have come in. The rest are still under way."""
        started = []
        for key, before in wanted.items():
            if key not in self._under_way:
                started.append(asyncio.create_task(read(context, key[1], before)))
                self._under_way[key] = _UnderWay(before, started[-1], time.monotonic())
        if started:
            await asyncio.wait(started, timeout=timeout)
        looks = {}
        for key, one in list(self._under_way.items()):
            if one.task.done():
                del self._under_way[key]
                looks[key] = Look(one.before, one.task.result())
            elif time.monotonic() - one.since >= GIVEN_UP_AFTER:
                looks[key] = Look(one.before, _unknown(one.before, "it does not answer"))
        return looks

    def awaits(self, keys: Iterable[Key]) -> bool:
        return any(key in self._under_way for key in keys)

    def close(self) -> None:
        for one in self._under_way.values():
            one.task.cancel()


async def read(context: LedgerContext, watch: str, before: WatchState) -> Reading:
    try:
        return await _read(context, *split_watch(watch), before)
    except (Unreadable, Refusal, GatewayError) as error:
        return _unknown(before, getattr(error, "cause", str(error)))
    except OSError as error:
        return _unknown(before, error.strerror or "it cannot be read")
    except StoreError:
        raise
    except Exception:
        log.exception("A watch could not be read; the others are read as usual")
        return _unknown(before, "it cannot be read")


async def first_states(context: LedgerContext, given: Iterable[str]) -> dict[str, WatchState]:
    """Refuse a watch that can never work. Runs and sessions need no sight to compare with."""
    sights: dict[str, WatchState] = {}
    for watch in map(watches.parse, given):
        kind, target = split_watch(watch)
        if kind == "openclaw" and context.gateway is None:
            raise not_set_up()
        if kind == "run" and not await runs.by_id(context.store.read, target):
            raise Refusal("No such run", "Give its whole id, as status shows it.", target)
        try:
            async with asyncio.timeout(_FIRST_SIGHT_WITHIN):
                is_needed = kind not in ("run", "openclaw")
                sights[watch] = (await _read(context, kind, target, {})).sight if is_needed else {}
        except TimeoutError:
            sights[watch] = {}
        except Unreadable as error:
            raise Refusal(
                f"That cannot be watched, since {error}", "Name another.", watch
            ) from None
    return sights


async def _read(context: LedgerContext, kind: str, target: str, before: WatchState) -> Reading:
    match kind:
        case "pid":
            return watches.read_process(target, before)
        case "file":
            return await on_its_own_thread(watches.read_files, target, before)
        case "git":
            return await on_its_own_thread(_read_worktree, target, before)
        case "run":
            return await _read_run(context, target, before)
        case "openclaw":
            return await _read_session(context, target)
    return await _probe(context, target, before)


def _unknown(before: WatchState, why: str) -> Reading:
    return Reading(before | {"unknown": why})


def _read_worktree(folder: str, before: WatchState) -> Reading:
    with _GITS_AT_ONCE:
        return git_watch.read(folder, before)


async def _read_run(context: LedgerContext, run_id: str, before: WatchState) -> Reading:
    if before.get("completed"):
        return Reading(before)
    run = await runs.by_id(context.store.read, run_id)
    found = run and await reconciler.reconcile_one(context.store, run, mark_failed=False)
    state = found and found.effective_state
    if found and state == "completed":
        return Reading({"completed": True}, [watches.completed(found.run)])
    return Reading({"gone": state not in ("triggered", "started")})


async def _read_session(context: LedgerContext, session: str) -> Reading:
    if context.gateway is None:
        raise Unreadable("OpenClaw is not set up")
    try:
        history = await context.gateway.history(session, MESSAGES_READ)
    except NoSession:
        return Reading({"gone": True})
    return Reading({"gone": False}, talk=[said for said in history.messages if said.is_own])


def _probe_launch(context: LedgerContext, name: str) -> Launch:
    launch = context.launch(name)
    if not launch.action.probe:
        raise Refusal(f"{launch.name} is not a probe", "Set probe = true on it, if it only looks.")
    return launch


async def _probe(context: LedgerContext, name: str, before: WatchState) -> Reading:
    began = {"at": clock.now().at}
    started = await context.runner.start(_probe_launch(context, name), Request("ledger"))
    run = await waiting.until_it_ends(context.runner, started.run, _SLOWEST_LOOK_AT_A_PROBE)
    if run.state != "completed":
        return _unknown(before | began, f"its run {run.state}")
    printed = output.whole(RunFolder.of(context.store.folder, run.number), _PROBE_OUTPUT)
    now = content.digest(b"".join(printed.split()))
    has_changed = before.get("output", now) != now
    changes = [watches.seen(f"run:{run.run_id}", ["online"])] if has_changed else []
    return Reading(began | {"output": now}, changes)
