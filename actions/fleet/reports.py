"""Records a machine's hello in the hub's store, with its times put on the hub's clock."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from actions.base.refusal import Refusal
from actions.fleet import relayed
from actions.fleet.packets import (
    PROTOCOL,
    Hello,
    JobReport,
    ProblemNews,
    ProblemReport,
    RelayedMessage,
    WireLine,
    WireModel,
    WireSpan,
)
from actions.fleet.view import REPORT, SET_ASIDE
from actions.health.rules import WRONG
from store import fleet, problems
from store.database import Writer
from store.fleet import ReportPart

_PARTS = "jobs", "runs", "ended", "offers", "problems", "quiet", "subjects", "renamed"
_OTHER_PROTOCOL = "!runvigil version"
"""The subject of the fault that the hub reports in the name of a machine of another protocol."""
_SKEW_WORTH_CORRECTING = 5.0
"""A smaller difference may be no more than the hello's time on its way."""


def has_news(hello: Hello) -> bool:
    return any(getattr(hello, part) is not None for part in _PARTS)


def merged(earlier: Hello | None, later: Hello) -> Hello:
    unchanged = (part for part in _PARTS if getattr(later, part) is None)
    return later.model_copy(update={part: getattr(earlier, part, None) for part in unchanged})


def incompatibility(hello: Hello) -> Refusal | None:
    """Why the hub cannot work with the machine that says this hello, if it cannot."""
    if hello.protocol == PROTOCOL:
        return None
    cause = f"it runs {hello.version}, which has another protocol than the hub"
    return Refusal(cause, "Upgrade it." if hello.protocol < PROTOCOL else "Upgrade the hub.")


async def record(tx: Writer, machine: str, hello: Hello, now: float) -> None:
    if not await fleet.note_seen(tx, machine, now, hello.version):
        return
    skew = now - hello.now if abs(now - hello.now) > _SKEW_WORTH_CORRECTING else 0

    async def put(part: ReportPart, listed: list[Any] | None, state: Callable[[Any], str]) -> None:
        if listed is not None:
            items = ((state(each), _facts(each, skew)) for each in listed)
            await fleet.put_report(tx, machine, part, items)

    if why := incompatibility(hello):
        fault = _protocol_fault(hello, reason=f"{why.cause}. {why.remedy}")
        hello = hello.model_copy(update={"problems": [fault], "subjects": None, "renamed": None})
    await _tell_of_its_protocol(tx, machine, hello, now)
    await put("problem", hello.problems, lambda problem: problem.name)
    await put("job", hello.jobs, _state_of)
    await put("run", hello.runs, lambda run: run.state)
    await put("ended", hello.ended, lambda run: f"{min((run.completed_at or 0) + skew, now):020f}")
    await put("offer", hello.offers, lambda offer: offer.name.casefold())
    await put("quiet", hello.quiet, lambda hold: hold.how)
    if hello.subjects is not None or hello.problems is not None:
        await _reconcile_problems(tx, machine, hello, now)


async def _tell_of_its_protocol(tx: Writer, machine: str, hello: Hello, now: float) -> None:
    """One alert when a machine comes with another protocol, and one all-clear after the upgrade."""
    why = incompatibility(hello)
    if bool(why) == bool(await problems.about(tx, f"!{machine}:{_OTHER_PROTOCOL}")):
        return
    lines = [f"✅ all clear: it runs {hello.version}, and its alerts are heard again"]
    if why:
        lines = [f"⚠️ {why.cause}", f"Its alerts wait there, and it takes no request. {why.remedy}"]
    fault = _protocol_fault(hello, reason=why.cause if why else None)
    told = RelayedMessage(
        process=hello.process,
        number=0,
        born_at=hello.now,
        lines=[WireLine(spans=[WireSpan(text=text)], worth=100) for text in lines],
        is_alert=True,
        problem=ProblemNews(**fault.model_dump(), once=f"{not why} {now}", is_over=not why),
    )
    await relayed.take(tx, machine, told, now)


def _protocol_fault(hello: Hello, reason: str | None) -> ProblemReport:
    return ProblemReport(
        subject=_OTHER_PROTOCOL, name=REPORT, kind="fault", since=hello.now, reason=reason
    )


async def _reconcile_problems(tx: Writer, machine: str, hello: Hello, now: float) -> None:
    """Bring the hub's copies of a machine's problems into line with its hello.

    After a restore or a loss at either end, the machine may never send an all-clear for one.
    A problem that it has muted raises no alert here until the machine's own reminder has come.
    """
    muted = {each.subject for each in hello.problems or () if each.muted_until}
    theirs, changed = {*(hello.subjects or ())}, []
    for old, new in hello.renamed or ():
        await problems.move(tx, f"!{machine}:{old}", f"!{machine}:{new}")
    for each in await problems.from_a_machine(tx, machine):
        subject = each.subject.partition(":")[2]
        if each.facts["said"]["born_at"] >= hello.now:  # Its news has overtaken the hello.
            continue
        if hello.subjects is not None and subject not in theirs:
            changed.append(each.ended(now, "Its machine no longer reports it.", is_set_aside=True))
        elif subject in muted:
            changed.append(replace(each, is_held=True))
    await problems.save(tx, changed, now)


def _facts(report: WireModel, skew: float) -> dict[str, Any]:
    given = report.model_dump(exclude_defaults=True)
    times = (key for key in given if key == "since" or key.endswith(("_at", "_until")))
    return given | {key: max(0, given[key] + skew) for key in times}


def _state_of(job: JobReport) -> str:
    return job.worst or (SET_ASIDE if job.failures and job.health not in WRONG else job.health)
