"""Takes a hello into the hub's store, with its times put on the hub's clock."""

from typing import Any

from actions.fleet import problems
from actions.fleet.packets import PROTOCOL, Hello, JobReport, ProblemReport, Wired
from actions.fleet.view import IN_TROUBLE, REPORT, SET_ASIDE
from actions.health.rules import WRONG
from store import machines
from store.database import Writer

_PARTS = "jobs", "runs", "offers", "problems", "quiet", "subjects"
_SKEW_WORTH_CORRECTING = 5.0
"""A smaller difference may be no more than the hello's time on its way."""


def has_news(hello: Hello) -> bool:
    return any(getattr(hello, part) is not None for part in _PARTS)


def merged(earlier: Hello | None, later: Hello) -> Hello:
    unchanged = (part for part in _PARTS if getattr(later, part) is None)
    return later.model_copy(update={part: getattr(earlier, part, None) for part in unchanged})


async def record(tx: Writer, machine: str, hello: Hello, now: float) -> None:
    if not await machines.note_seen(tx, machine, now, hello.version):
        return
    skew = now - hello.now if abs(now - hello.now) > _SKEW_WORTH_CORRECTING else 0

    def facts(report: Wired) -> dict[str, Any]:
        given = report.model_dump(exclude_defaults=True)
        times = (key for key in given if key == "since" or key.endswith(("_at", "_until")))
        return given | {key: max(0, given[key] + skew) for key in times}

    if hello.jobs is not None:
        await machines.put_report(tx, machine, "job", ((_state(j), facts(j)) for j in hello.jobs))
    if hello.runs is not None:
        await machines.put_report(tx, machine, "run", ((r.state, facts(r)) for r in hello.runs))
    if hello.offers is not None:
        offers = ((offer.name.casefold(), facts(offer)) for offer in hello.offers)
        await machines.put_report(tx, machine, "offer", offers)
    listed = hello.problems
    if hello.protocol < PROTOCOL:
        why = f"it runs {hello.version}, which does not report its problems. Upgrade it"
        own = {"subject": "!runvigil version", "name": REPORT, "kind": "fault"}
        listed, skew = [ProblemReport(**own, since=now, reason=why)], 0
    if listed is not None:
        await machines.put_report(tx, machine, "problem", ((p.name, facts(p)) for p in listed))
    if hello.quiet is not None:
        await machines.put_report(tx, machine, "quiet", ((q.how, facts(q)) for q in hello.quiet))
    if hello.subjects is not None:
        await problems.end_the_forgotten(tx, machine, hello, now)


def _state(job: JobReport) -> str:
    if job.has_problems or job.health in WRONG:
        return IN_TROUBLE
    return SET_ASIDE if job.failures else job.health
