"""Takes the news of a machine's problems in among the hub's own, which decides who is told."""

from dataclasses import replace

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
    rings = bool(news.once) and await outbox.post(tx, receipt) is not None
    if old is None and not rings:
        if news.is_over:
            return
        # We have taken its alert back. Or else a database that we do not have has sent it.
        rings = bool(await outbox.about(tx, found.subject, NewsTaken))
    old = old or replace(found, since=min(now, max(0, news.since + now - said.born_at)), facts={})
    own = said.model_dump(mode="json", exclude_defaults=True, exclude={"problem"})
    facts = {"said": own, "is_minor": not said.is_alert, "is_urgent": said.urgent}
    facts["is_no_good_news"] = news.is_no_good_news
    facts["as_of"] = said.born_at if rings else old.facts.get("as_of", said.born_at)
    if not news.once:  # An edit has no sound, but the alert may have yet to ring.
        own["silent"] = old.facts.get("said", {}).get("silent", False)
    found = replace(
        old,
        **{key: getattr(found, key) for key in ("name", "kind", "reason", "run_id", "failures")},
        insists=old.insists + (rings and not news.is_over),
        is_held=old.is_held and not rings,
        facts=facts,
    )
    ended = found.ended(now, "", is_set_aside=news.is_set_aside)
    await problems.save(tx, [ended if news.is_over else found], now)
    if old.id is None and not rings:
        await problems.assume_told(tx, found.subject, now)


async def follow(tx: Writer, machine: str, hello: Hello, now: float) -> None:
    """After a restore or a loss at either end, a machine may owe no all-clear that we wait for.

    What it has muted raises no alert here until its own reminder has come.
    """
    if hello.subjects is None and hello.problems is None:
        return
    muted = {each.subject for each in hello.problems or () if each.muted_until}
    theirs, changed = {*(hello.subjects or ())}, []
    for each in await problems.from_a_machine(tx, machine):
        subject, is_older = each.subject.partition(":")[2], each.facts["as_of"] < hello.now
        if is_older and hello.subjects is not None and subject not in theirs:
            changed.append(each.ended(now, "Its machine no longer reports it.", is_set_aside=True))
        elif is_older and subject in muted:
            changed.append(replace(each, is_held=True))
    await problems.save(tx, changed, now)
