"""A machine's hello: its problems, jobs, runs and offers, without any worker's output."""

from bisect import bisect_right
from contextlib import suppress
from importlib.metadata import version
from itertools import accumulate, chain
from typing import Any

from actions.base import clock, owner_paths
from actions.base.masking import showable
from actions.base.phrases import size_in_words
from actions.catalogue.catalogue import guards_of_steps, step_names
from actions.fleet.membership import LINK
from actions.fleet.packets import (
    LARGEST_HELLO,
    MOST_REPORTED,
    PROTOCOL,
    Hello,
    JobReport,
    OfferReport,
    ProblemReport,
    QuietReport,
    RunReport,
    WireModel,
)
from actions.fleet.view import REPORT, SHARED_FACTS
from actions.jobs.listing import JobStatus
from actions.problems import faults
from actions.runs.reconciler import Finding
from bot.app import App
from bot.texts.overview import Overview
from bot.views import mutes_by_name, overview_of
from store import problems, renaming
from store.problems import Problem

VERSION = version("runvigil")

_BEGUN = clock.now().at
_LINK = faults.subject_of(LINK)
"""This fault is never reported: a hello that arrives shows that the link works."""
_ROOM_FOR_CUTS = 30_000
_WORDS_FOR = {"offers": "remote actions", "runs": "open runs", "quiet": "mutes and pauses"}


async def parts(app: App) -> dict[str, list[Any]]:
    db, seen = app.store.read, await overview_of(app)
    going = [f for f in seen.open if f.run.parent is None or f.suspicion]
    going.sort(key=lambda finding: (not finding.suspicion, finding.run.state != "started"))
    lists: dict[str, list[Any]] = {
        "problems": [ProblemReport(**facts_of(p)) for p in seen.problems if p.subject != _LINK],
        "ended": [_run(Finding(seen.latest))] if seen.latest else [],
        "offers": await _offers(app),
        "runs": [*map(_run, going)],
        "quiet": await _quiet(app, seen),
        "jobs": [*map(_job, seen.jobs)],
    }
    subjects = [*map(_short, await problems.subjects(db))]
    if subjects[MOST_REPORTED:]:
        return fitted(lists)
    actions = {each.partition(" ")[0] for each in subjects}
    new_names = await renaming.renamed_actions(db)
    renamed = [pair for pair in new_names.items() if pair[1] in actions][:MOST_REPORTED]
    taken = sum(len(each.encode()) + 5 for each in chain(subjects, *renamed))
    return fitted(lists, taken) | {"subjects": subjects, "renamed": renamed}


def fitted(lists: dict[str, list[Any]], taken: int = 0) -> dict[str, list[Any]]:
    """The beginning of each list that one hello can hold, and a fault for each that is cut."""
    kept, cuts, room = {}, [], LARGEST_HELLO - _ROOM_FOR_CUTS - taken
    for name, whole in lists.items():
        most = MOST_REPORTED - len(lists) if name == "problems" else MOST_REPORTED
        ends = [0, *accumulate(map(_size, whole[:most]))]
        count = bisect_right(ends, room) - 1
        kept[name], room = whole[:count], room - ends[count]
        if count < len(whole):
            limit = f"{most:,}" if count == most else size_in_words(LARGEST_HELLO)
            share = f"{count:,} of its {len(whole):,} {_WORDS_FOR.get(name, name)}"
            cuts.append(report_fault(f"the hub sees only {share}: the limit is {limit}", name))
    return kept | {"problems": [*cuts, *kept.get("problems", ())]}


def report_fault(why: str, cuts: str | None = None) -> ProblemReport:
    return ProblemReport(**facts_of(faults.fault(REPORT, why, _BEGUN)), cuts=cuts)


def facts_of(problem: Problem) -> dict[str, Any]:
    return {
        "subject": _short(problem.subject),
        "name": _short(problem.name),
        "kind": problem.kind,
        "since": problem.since,
        "reason": problem.reason and _short(problem.reason),
        "run_id": problem.run_id,
        "failures": problem.failed_runs,
        "muted_until": problem.muted_until,
        **{key: problem.facts[key] for key in problem.facts.keys() & SHARED_FACTS},
    }


async def _quiet(app: App, seen: Overview) -> list[QuietReport]:
    muted = (await mutes_by_name(app)).items()
    paused = ((time.action, time.paused_until) for time in seen.upcoming if time.paused)
    return [
        *(QuietReport(how="muted", name=_short(name), held_until=end) for name, end in muted),
        *(QuietReport(how="paused", name=name, held_until=end) for name, end in paused),
    ]


def _size(report: WireModel) -> int:
    return len(report.model_dump_json(exclude_defaults=True).encode()) + len(",")


def packet(process: str, news: dict[str, list[Any]], as_of: float) -> Hello:
    return Hello(process=process, version=VERSION, protocol=PROTOCOL, now=as_of, **news)


def _job(known: JobStatus) -> JobReport:
    job = known.job
    shared = _shared(job, JobReport) | _shared(known, JobReport) | {"name": _short(job.name)}
    worst = known.problems[0].kind if known.problems else None
    return JobReport(**shared, is_a_one_off=job.kind == "one-off", worst=worst)


def _run(finding: Finding) -> RunReport:
    shared = _shared(finding.run, RunReport) | {"is_overdue": finding.suspicion is not None}
    return RunReport(**shared)


def _shared(record: object, report: type[WireModel]) -> dict[str, Any]:
    return {name: getattr(record, name) for name in report.model_fields if hasattr(record, name)}


async def _offers(app: App) -> list[OfferReport]:
    declared, offers = app.settings.catalogue.declared, []
    steps, guards = step_names(declared.actions), guards_of_steps(declared.actions)
    for name, action in declared.actions.items():
        if action.remote and not action.step_only:
            step_of = guards[name][0] if name in guards and not action.confirm else None
            digest = "unread" if action.confirm or step_of else None
            with suppress(owner_paths.NoAnswer):
                digest = digest and await owner_paths.with_timeout(declared.digest, name)
            offer = OfferReport(name=name, digest=digest, is_a_step=name in steps, step_of=step_of)
            offers.append(offer)
    # One that asks first can be started from the hub's terminal only with its digest.
    return sorted(offers, key=lambda offer: offer.digest is None)


def _short(text: str) -> str:
    return showable(text)[:200]
