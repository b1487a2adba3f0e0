"""What a machine tells its hub of itself: health, open runs and offers, and no worker's words."""

from bisect import bisect_right
from contextlib import suppress
from importlib.metadata import version
from itertools import accumulate
from typing import Any

from actions.base import clock, owner_paths, sizes
from actions.base.masking import showable
from actions.catalogue.steps import guards_of_steps, step_names
from actions.fleet.packets import (
    LARGEST_HELLO,
    MOST_REPORTED,
    FaultReport,
    Hello,
    JobReport,
    OfferReport,
    RunReport,
    Wired,
)
from actions.jobs.listing import JobStatus
from actions.runs.reconciler import Finding
from bot.app import App
from bot.texts import status

VERSION = version("runvigil")

_MOST_FAULTS = 20
_ROOM_FOR_FAULTS = 30_000
_WORDS_FOR = {"offers": "remote actions", "runs": "open runs", "jobs": "jobs"}


async def parts(app: App) -> dict[str, list[Any]]:
    seen = await app.overview()
    faults = [line.text.removeprefix("⚠️ ") for line in status.faults(seen.faults, app.local_time())]
    faults += [f"{each.entry.id} has stalled" for each in seen.work if each.stall]
    going = [f for f in seen.open if f.run.parent is None or f.suspicion]
    going.sort(key=lambda finding: (not finding.suspicion, finding.run.state != "started"))
    lists: dict[str, list[Any]] = {
        "offers": await _offers(app),
        "runs": [*map(_run, going)],
        "jobs": [*map(_job, seen.jobs)],
    }
    return fitted(lists, faults)


def fitted(lists: dict[str, list[Any]], faults: list[str]) -> dict[str, list[Any]]:
    """The beginning of each list that one hello can hold, and a fault for each that is cut."""
    kept, cuts, room = {}, [], LARGEST_HELLO - _ROOM_FOR_FAULTS
    for name, whole in lists.items():
        ends = [0, *accumulate(map(_size, whole[:MOST_REPORTED]))]
        count = bisect_right(ends, room) - 1
        kept[name], room = whole[:count], room - ends[count]
        if count < len(whole):
            limit = f"{MOST_REPORTED:,}" if count == MOST_REPORTED else sizes.worded(LARGEST_HELLO)
            share = f"{count:,} of its {len(whole):,} {_WORDS_FOR[name]}"
            text = f"the hub sees only {share}: the limit is {limit}"
            cuts.append(FaultReport(text=text, cuts=name))
    if rest := faults[_MOST_FAULTS:]:
        faults = [*faults[:_MOST_FAULTS], f"and {len(rest):,} more: look at its own status"]
    return kept | {"faults": [*cuts, *(FaultReport(text=_short(text)) for text in faults)]}


def _size(report: Wired) -> int:
    return len(report.model_dump_json(exclude_defaults=True).encode()) + len(",")


def saying(process: str, news: dict[str, list[Any]]) -> Hello:
    return Hello(process=process, version=VERSION, now=clock.now().at, **news)


def _job(known: JobStatus) -> JobReport:
    job = known.job
    shared = {name: getattr(job, name) for name in JobReport.model_fields if hasattr(job, name)}
    return JobReport(
        **shared
        | {
            "name": _short(job.name),
            "last_reason": job.last_reason and _short(job.last_reason)[:80],
            "is_a_one_off": job.kind == "one-off",
            "health": known.health,
            "since": known.since,
            "next_at": known.next_at,
            "paused": known.paused,
            "muted_until": known.muted_until,
        }
    )


def _run(finding: Finding) -> RunReport:
    run = finding.run
    return RunReport(
        run_id=run.run_id,
        state=run.state,
        waiting_for=run.waiting_for,
        is_overdue=finding.suspicion is not None,
        heartbeat_at=run.heartbeat_at,
    )


async def _offers(app: App) -> list[OfferReport]:
    declared, offers = app.settings.catalogue.declared, []
    steps, guards = step_names(declared.actions), guards_of_steps(declared.actions)
    for name, action in declared.actions.items():
        if action.remote and not action.step_only:
            step_of = guards[name][0] if name in guards and not action.confirm else None
            digest = "unread" if action.confirm or step_of else None
            with suppress(owner_paths.NoAnswer):
                digest = digest and await owner_paths.with_timeout(declared.digest, name)
            offer = OfferReport(
                name=name,
                digest=digest,
                is_a_step=name in steps,
                step_of=step_of,
            )
            offers.append(offer)
    # One that asks first can be started from the hub's terminal only with its digest.
    return sorted(offers, key=lambda offer: offer.digest is None)


def _short(text: str) -> str:
    return showable(text)[:200]
