"""Reads many watches side by side, and waits for none of them for long."""

import asyncio
import logging
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass

from actions.base import clock
from actions.base.owner_paths import on_its_own_thread
from actions.base.refusal import Refusal, UnknownName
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
from store.ledger import Baseline, split_watch

MESSAGES_READ = 8
GIVEN_UP_AFTER = 30.0
"""A watch that takes this long is unknown until it answers."""

_FIRST_READING_WITHIN = 10.0
_PROBE_POLLED_EVERY = 1.0
_PROBE_OUTPUT = 1_000_000
_GITS_AT_ONCE = threading.Semaphore(4)

log = logging.getLogger(__name__)

WatchKey = tuple[int, str]
"""An entry's number, and one of its watches."""


@dataclass(frozen=True, slots=True)
class Polled:
    before: Baseline
    reading: Reading


@dataclass(frozen=True, slots=True)
class _Pending:
    before: Baseline
    task: asyncio.Task[Reading]
    since: float


class WatchPoller:
    """Keeps slow readings going for a later call to collect, so no watch is read twice at once."""

    def __init__(self) -> None:
        self._pending: dict[WatchKey, _Pending] = {}

    async def poll(
        self, context: LedgerContext, wanted: dict[WatchKey, Baseline], timeout: float
    ) -> dict[WatchKey, Polled]:
        """Return the readings that have come in. The rest are still under way."""
        started = []
        for key, before in wanted.items():
            if key not in self._pending:
                started.append(asyncio.create_task(read(context, key[1], before)))
                self._pending[key] = _Pending(before, started[-1], time.monotonic())
        if started:
            await asyncio.wait(started, timeout=timeout)
        polled = {}
        for key, one in list(self._pending.items()):
            if one.task.done():
                del self._pending[key]
                polled[key] = Polled(one.before, one.task.result())
            elif time.monotonic() - one.since >= GIVEN_UP_AFTER:
                polled[key] = Polled(one.before, _unknown(one.before, "it does not answer"))
        return polled

    def awaits(self, keys: Iterable[WatchKey]) -> bool:
        return any(key in self._pending for key in keys)

    def close(self) -> None:
        for one in self._pending.values():
            one.task.cancel()


async def read(context: LedgerContext, watch: str, before: Baseline) -> Reading:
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


async def first_baselines(context: LedgerContext, given: Iterable[str]) -> dict[str, Baseline]:
    """Read new watches, and refuse one that can never work. Runs and sessions need no baseline."""
    baselines: dict[str, Baseline] = {}
    for watch in map(watches.parse, given):
        kind, target = split_watch(watch)
        if kind == "openclaw" and context.gateway is None:
            raise not_set_up()
        if kind == "run" and not await runs.by_id(context.store.read, target):
            raise UnknownName("No such run", "Give its whole id, as status shows it.", target)
        baselines[watch] = {} if kind in ("run", "openclaw") else await _first(context, watch)
    return baselines


async def _first(context: LedgerContext, watch: str) -> Baseline:
    try:
        async with asyncio.timeout(_FIRST_READING_WITHIN):
            return (await _read(context, *split_watch(watch), {})).baseline
    except TimeoutError:
        return {}
    except Unreadable as error:
        raise Refusal(f"That cannot be watched, since {error}", "Name another.", watch) from None


async def _read(context: LedgerContext, kind: str, target: str, before: Baseline) -> Reading:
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


def _unknown(before: Baseline, why: str) -> Reading:
    return Reading(before | {"unknown": why})


def _read_worktree(folder: str, before: Baseline) -> Reading:
    with _GITS_AT_ONCE:
        return git_watch.read(folder, before)


async def _read_run(context: LedgerContext, run_id: str, before: Baseline) -> Reading:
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
    return Reading({"gone": False}, messages=[said for said in history.messages if said.is_own])


def _probe_launch(context: LedgerContext, name: str) -> Launch:
    launch = context.launch(name)
    if not launch.action.probe:
        raise Refusal(f"{launch.name} is not a probe", "Set probe = true on it, if it only looks.")
    return launch


async def _probe(context: LedgerContext, name: str, before: Baseline) -> Reading:
    began = {"at": clock.now().at}
    started = await context.runner.start(_probe_launch(context, name), Request("ledger"))
    run = await waiting.until_it_ends(context.runner, started.run, _PROBE_POLLED_EVERY)
    if run.state != "completed":
        return _unknown(before | began, f"its run {run.state}")
    printed = output.whole(RunFolder.of(context.store.folder, run.number), _PROBE_OUTPUT)
    now = content.digest(b"".join(printed.split()))
    has_changed = before.get("output", now) != now
    changes = [watches.seen(f"run:{run.run_id}", ["online"])] if has_changed else []
    return Reading(began | {"output": now}, changes)
