"""What a machine tells its hub of itself: health, open runs and offers, and no worker's words."""

from contextlib import suppress
from importlib.metadata import version
from typing import Any

from actions.base import clock, owner_paths
from actions.base.masking import showable
from actions.catalogue.steps import guards_of_steps, step_names
from actions.fleet.packets import (
    MOST_REPORTED,
    FaultReport,
    Hello,
    JobReport,
    OfferReport,
    RunReport,
)
from actions.jobs.listing import JobStatus
from actions.runs.reconciler import Finding
from bot.app import App
from bot.texts import status

VERSION = version("runvigil")

_MOST_RUNS = 250


async def parts(app: App) -> dict[str, list[Any]]:
    seen = await app.overview()
    faults = [line.text.removeprefix("⚠️ ") for line in status.faults(seen.faults, app.local_time())]
    faults += [f"{each.entry.id} has stalled" for each in seen.work if each.stall]
    going = [f for f in seen.open if f.run.parent is None or f.suspicion]
    return {
        "jobs": [*map(_job, seen.jobs[:MOST_REPORTED])],
        "runs": [*map(_run, going[:_MOST_RUNS])],
        "offers": await _offers(app),
        "faults": [FaultReport(text=_short(text)) for text in faults[:20]],
    }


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
            about = action.description and _short(action.description)
            offer = OfferReport(
                name=name,
                description=about,
                digest=digest,
                is_a_step=name in steps,
                step_of=step_of,
            )
            offers.append(offer)
    return offers[:MOST_REPORTED]


def _short(text: str) -> str:
    return showable(text)[:200]
