"""Takes in what a machine has said: once, and for a chat that the hub chooses.

A message goes into the hub's outbox, and the news of a problem among the hub's own problems.
"""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from actions.base.durations import HOUR
from actions.fleet.packets import ProblemNews, RelayedMessage
from actions.fleet.view import problem_of
from store import fleet, outbox, problems
from store.database import Reader, Writer
from store.outbox import Notice, StoredNotice

FILES = "fleet/files"

Misdeed = Literal["flood", "nonsense", "clone"]


class Relayed(Notice, kind="relayed"):
    machine: str
    said: dict[str, Any]


class RelayedAtOnce(Relayed, kind="relayed_at_once"):
    pass


class RelayedFile(Relayed, kind="relayed_file"):
    pass


class NewsTaken(Notice, kind="taken"):
    """A receipt, which is never sent. Its episode is the `once` of an alert or an all-clear."""


class Misbehaves(Notice, kind="misbehaves"):
    machine: str
    how: Misdeed


_KINDS = [each.kind for each in (Relayed, RelayedAtOnce, RelayedFile)]


def subject_of(machine: str) -> str:
    return f"machine:{machine}"


def episode_of(said: RelayedMessage) -> str:
    return f"{said.number} {said.born_at!r}"


def file_of(state_dir: Path, machine: str, episode: str) -> Path:
    return state_dir / FILES / hashlib.sha256(f"{machine} {episode}".encode()).hexdigest()


async def earlier_form(db: Reader, machine: str, said: RelayedMessage) -> StoredNotice | None:
    return await outbox.of_any_kind(db, subject_of(machine), _KINDS, episode_of(said))


async def take(tx: Writer, machine: str, said: RelayedMessage, now: float) -> None:
    if said.problem and said.lines:
        await _take_news(tx, machine, said, said.problem, now)
    elif earlier := await earlier_form(tx, machine, said):
        await _revise(tx, earlier, said)
    elif said.lines and (notice := await _addressed(tx, machine, said, now)):
        await outbox.post(tx, notice)


async def revise_its_cards(tx: Writer, machine: str) -> None:
    """Those of its open runs, which are worded by whether it is silent."""
    going = {run.facts["run_id"] for run in await fleet.reports(tx, "run", of=machine)}
    for notice in await outbox.editable_replies(tx, subject_of(machine), Relayed) if going else ():
        told = Relayed.read(notice)
        if told.said.get("open_run") in going:
            await outbox.revise_by_id(tx, notice.id, told)


async def name_the_culprit(tx: Writer, machine: str, how: Misdeed, now: float) -> None:
    """A clone is told once a day for as long as it is there, and the rest once an hour."""
    period = now // (24 * HOUR if how == "clone" else HOUR)
    told = Misbehaves(machine, how).addressed("fleet", now, f"{machine} {how} {period}", alert=True)
    await outbox.post(tx, told)


async def _take_news(
    tx: Writer, machine: str, said: RelayedMessage, news: ProblemNews, now: float
) -> None:
    """The machine has applied its own mutes and thresholds. What it sends again rings no more."""
    found = problem_of(machine, news.model_dump(exclude={"muted_until"}))
    old = next(iter(await problems.about(tx, found.subject)), None)
    receipt = replace(NewsTaken().addressed(found.subject, now, news.once or ""), sent_revision=1)
    is_new = bool(news.once) and await outbox.post(tx, receipt) is not None
    if old is None and not is_new:
        if news.is_over:
            return
        # With a receipt, we have taken its alert back. With none, a lost database has sent it.
        is_new = bool(await outbox.about(tx, found.subject, NewsTaken))
    since = min(now, max(0, news.since + now - said.born_at))  # On the hub's clock.
    before = old or replace(found, since=since)
    # An edit has no sound, but its alert may have yet to ring.
    silent = said.silent if news.once else before.facts.get("said", {}).get("silent", False)
    facts = {"said": _stored(said) | {"silent": silent}, "is_no_good_news": news.is_no_good_news}
    found = replace(
        before,
        **{key: getattr(found, key) for key in ("name", "kind", "reason", "run_id", "failures")},
        insists=before.insists + (is_new and not news.is_over),
        is_held=before.is_held and not is_new,
        facts=facts | {"is_minor": not said.is_alert, "is_urgent": said.urgent},
    )
    if news.is_over:
        found = found.ended(now, "", is_set_aside=news.is_set_aside)
    await problems.save(tx, [found], now)
    if old is None and not is_new:
        await problems.assume_told(tx, found.subject, now)


async def _addressed(
    db: Reader, machine: str, said: RelayedMessage, now: float
) -> StoredNotice | None:
    """An alert goes to the alert chat. Anything else may also go where the machine was asked."""
    shape = RelayedFile if said.file else RelayedAtOnce if said.is_pressing else Relayed
    notice = shape(machine, _stored(said)).addressed(subject_of(machine), now, episode_of(said))
    if said.chat is None or said.is_alert:
        return replace(notice, alert=said.is_alert and not said.file)
    if not await fleet.was_asked_in(db, machine, said.chat, said.topic):
        return None
    request = await fleet.get_request(db, said.request or "")
    is_its_own = request and (request.machine, request.chat) == (machine, said.chat)
    reply_to = request.reply_to if request and is_its_own else None
    return replace(notice, chat=said.chat, topic=said.topic, reply_to=reply_to)


async def _revise(tx: Writer, earlier: StoredNotice, said: RelayedMessage) -> None:
    """A repeat changes nothing. Nor does news of one that went in a digest, or was withdrawn."""
    known = Relayed.read(earlier)
    was = RelayedMessage.model_validate(known.said)
    if (
        said.version <= was.version
        or was.file
        or (earlier.sent_revision and not earlier.message_id)
    ):
        return
    # A revision has no sound, but the first form may have yet to ring.
    kept = {"lines": said.lines or was.lines, "silent": was.silent, "file": None}
    revised = said.model_copy(update=kept)
    await outbox.revise_by_id(tx, earlier.id, replace(known, said=_stored(revised)))


def _stored(said: RelayedMessage) -> dict[str, Any]:
    return said.model_dump(mode="json", exclude_defaults=True, exclude={"problem"})
