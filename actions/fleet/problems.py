"""Takes the news of a machine's problems in among the hub's own, which decides who is told."""

from dataclasses import replace
from typing import Any

from actions.fleet.packets import Hello, ProblemNews, Said
from actions.fleet.view import problem_of
from store import outbox, problems
from store.database import Reader, Writer
from store.outbox import Notice
from store.problems import Problem


class NewsTaken(Notice, kind="taken"):
    """A receipt, which is never sent. Its episode is the `once` of an alert or an all-clear."""


async def still_open(db: Reader, machine: str, news: ProblemNews) -> Problem | None:
    """The hub has one for each subject of a machine's."""
    return next(iter(await problems.about(db, f"!{machine}:{news.subject}")), None)


async def take(tx: Writer, machine: str, said: Said, news: ProblemNews, now: float) -> None:
    """The machine has applied its own mutes and thresholds. What it sends again rings no more."""
    found = problem_of(machine, news.model_dump(exclude={"muted_until"}))
    old = await still_open(tx, machine, news)
    receipt = replace(NewsTaken().addressed(found.subject, now, news.once or ""), sent_revision=1)
    is_new = bool(news.once) and await outbox.post(tx, receipt) is not None
    if old is None and not is_new:
        if news.is_over:
            return
        # With a receipt, we have taken its alert back. With none, a lost database has sent it.
        is_new = bool(await outbox.about(tx, found.subject, NewsTaken))
    since = min(now, max(0, news.since + now - said.born_at))  # On the hub's clock.
    before = old or replace(found, since=since)
    found = replace(
        before,
        **{key: getattr(found, key) for key in ("name", "kind", "reason", "run_id", "failures")},
        insists=before.insists + (is_new and not news.is_over),
        is_held=before.is_held and not is_new,
        facts=_facts(said, news, before.facts),
    )
    if news.is_over:
        found = found.ended(now, "", is_set_aside=news.is_set_aside)
    await problems.save(tx, [found], now)
    if old is None and not is_new:
        await problems.assume_told(tx, found.subject, now)


def _facts(said: Said, news: ProblemNews, before: dict[str, Any]) -> dict[str, Any]:
    """An edit has no sound, but its alert may have yet to ring."""
    own = said.model_dump(mode="json", exclude_defaults=True, exclude={"problem"})
    if not news.once:
        own["silent"] = before.get("said", {}).get("silent", False)
    facts = {"said": own, "is_minor": not said.is_alert, "is_urgent": said.urgent}
    return facts | {"is_no_good_news": news.is_no_good_news}


async def follow(tx: Writer, machine: str, hello: Hello, now: float) -> None:
    """After a restore or a loss at either end, a machine may owe no all-clear that we wait for.

    What it has muted raises no alert here until its own reminder has come.
    """
    if hello.subjects is None and hello.problems is None:
        return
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
