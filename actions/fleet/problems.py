"""Takes the news of a machine's problems in among the hub's own, which decides who is told."""

from dataclasses import replace

from actions.fleet.packets import Hello, ProblemNews, Said
from actions.fleet.view import problem_of
from store import outbox, problems
from store.database import Writer
from store.outbox import StoredNotice


async def take(tx: Writer, machine: str, said: Said, news: ProblemNews, now: float) -> None:
    """The machine has applied its own mutes and thresholds. What it sends again changes nothing."""
    found = problem_of(machine, news.model_dump(exclude_defaults=True))
    old = next(iter(await problems.about(tx, found.subject)), None)
    receipt = StoredNotice(found.subject, "taken", now, news.once or "", sent_revision=1)
    is_new = news.once is not None and await outbox.post(tx, receipt) is not None
    if news.is_over and not is_new and (news.once or old is None):
        return
    own = said.model_dump(mode="json", exclude_defaults=True, exclude={"problem"})
    facts = {"said": own, "as_of": said.born_at, "is_minor": not said.is_alert}
    facts |= {"is_urgent": said.urgent, "is_no_good_news": news.is_no_good_news}
    found = replace(
        found,
        since=old.since if old else news.since + now - said.born_at,  # On the hub's clock.
        insists=(old.insists if old else 0) + (is_new and not news.is_over),
        facts=facts,
        raised_at=old.raised_at if old else now,
        id=old.id if old else None,
    )
    if news.is_over:
        found = found.ended(now, "", is_set_aside=news.is_set_aside)
    await problems.save(tx, [found], now)
    if old is None and not is_new:  # Its alert went out by a database that we no longer have.
        await problems.assume_told(tx, found.subject, now)


async def end_the_forgotten(tx: Writer, machine: str, hello: Hello, now: float) -> None:
    """After a restore or a loss at either end, a machine may owe no all-clear that we wait for."""
    theirs = {f"!{machine}:{subject}" for subject in hello.subjects or ()}
    forgotten = (
        each.ended(now, "Its machine no longer reports it.", is_set_aside=True)
        for each in await problems.from_a_machine(tx, machine)
        if each.subject not in theirs and each.facts["as_of"] < hello.now
    )
    await problems.save(tx, forgotten, now)
