"""Stores each message of a machine once, for a chat that the hub chooses.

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

Misbehaviour = Literal["flood", "nonsense", "clone"]


class Relayed(Notice, kind="relayed"):
    machine: str
    said: dict[str, Any]

    @property
    def packet(self) -> RelayedMessage:
        return RelayedMessage.model_validate(self.said)


class RelayedAtOnce(Relayed, kind="relayed_at_once"):
    pass


class RelayedFile(Relayed, kind="relayed_file"):
    pass


class NewsTaken(Notice, kind="taken"):
    """A receipt, which is never sent. Its episode is the `once` of an alert or an all-clear."""


class MachineMisbehaves(Notice, kind="misbehaves"):
    machine: str
    how: Misbehaviour


_KINDS = [each.kind for each in (Relayed, RelayedAtOnce, RelayedFile)]


def subject_of(machine: str) -> str:
    return f"machine:{machine}"


def episode_of(packet: RelayedMessage) -> str:
    return f"{packet.number} {packet.born_at!r}"


def file_of(state_dir: Path, machine: str, episode: str) -> Path:
    return state_dir / FILES / hashlib.sha256(f"{machine} {episode}".encode()).hexdigest()


async def earlier_version(db: Reader, machine: str, packet: RelayedMessage) -> StoredNotice | None:
    return await outbox.of_any_kind(db, subject_of(machine), _KINDS, episode_of(packet))


async def take(tx: Writer, machine: str, packet: RelayedMessage, now: float) -> None:
    if packet.problem and packet.lines:
        await _take_news(tx, machine, packet, packet.problem, now)
    elif earlier := await earlier_version(tx, machine, packet):
        await _revise(tx, earlier, packet)
    elif packet.lines and (notice := await _addressed(tx, machine, packet, now)):
        await outbox.post(tx, notice)


async def revise_run_cards(tx: Writer, machine: str) -> None:
    """Revise the cards of a machine's open runs, which say whether the machine is silent."""
    going = {run.facts["run_id"] for run in await fleet.reports(tx, "run", of=machine)}
    for notice in await outbox.editable_replies(tx, subject_of(machine), Relayed) if going else ():
        told = Relayed.read(notice)
        if told.said.get("open_run") in going:
            await outbox.revise_by_id(tx, notice.id, told)


async def report_misbehaviour(tx: Writer, machine: str, how: Misbehaviour, now: float) -> None:
    """Alert on a clone once a day while it is there, and on anything else once an hour."""
    period = now // (24 * HOUR if how == "clone" else HOUR)
    told = MachineMisbehaves(machine, how).addressed(
        "fleet", now, f"{machine} {how} {period}", alert=True
    )
    await outbox.post(tx, told)


async def _take_news(
    tx: Writer, machine: str, packet: RelayedMessage, news: ProblemNews, now: float
) -> None:
    """Store a machine's problem. Its mutes and thresholds are applied, and a repeat is silent."""
    found = problem_of(machine, news.model_dump(exclude={"muted_until"}))
    old = next(iter(await problems.about(tx, found.subject)), None)
    receipt = replace(NewsTaken().addressed(found.subject, now, news.once or ""), sent_revision=1)
    is_new = bool(news.once) and await outbox.post(tx, receipt) is not None
    if old is None and not is_new:
        if news.is_over:
            return
        # With a receipt, we have taken its alert back. With none, a lost database has sent it.
        is_new = bool(await outbox.about(tx, found.subject, NewsTaken))
    since = min(now, max(0, news.since + now - packet.born_at))  # On the hub's clock.
    before = old or replace(found, since=since)
    # An edit has no sound, but its alert may have yet to ring.
    silent = packet.silent if news.once else before.facts.get("said", {}).get("silent", False)
    facts = {"said": _stored(packet) | {"silent": silent}, "is_no_good_news": news.is_no_good_news}
    found = replace(
        before,
        **{key: getattr(found, key) for key in ("name", "kind", "reason", "run_id", "failures")},
        insists=before.insists + (is_new and not news.is_over),
        is_held=before.is_held and not is_new,
        facts=facts | {"is_minor": not packet.is_alert, "is_urgent": packet.urgent},
    )
    if news.is_over:
        found = found.ended(now, "", is_set_aside=news.is_set_aside)
    await problems.save(tx, [found], now)
    if old is None and not is_new:
        await problems.assume_told(tx, found.subject, now)


async def _addressed(
    db: Reader, machine: str, packet: RelayedMessage, now: float
) -> StoredNotice | None:
    """An alert goes to the alert chat. Anything else may also go where the machine was asked."""
    shape = RelayedFile if packet.file else RelayedAtOnce if packet.is_pressing else Relayed
    notice = shape(machine, _stored(packet)).addressed(subject_of(machine), now, episode_of(packet))
    if packet.chat is None or packet.is_alert:
        return replace(notice, alert=packet.is_alert and not packet.file)
    if not await fleet.was_asked_in(db, machine, packet.chat, packet.topic):
        return None
    request = await fleet.get_request(db, packet.request or "")
    is_its_own = request and (request.machine, request.chat) == (machine, packet.chat)
    reply_to = request.reply_to if request and is_its_own else None
    return replace(notice, chat=packet.chat, topic=packet.topic, reply_to=reply_to)


async def _revise(tx: Writer, earlier: StoredNotice, packet: RelayedMessage) -> None:
    """Update a stored message, unless this is a repeat, or it went in a digest or was withdrawn."""
    known = Relayed.read(earlier)
    was = known.packet
    if (
        packet.version <= was.version
        or was.file
        or (earlier.sent_revision and not earlier.message_id)
    ):
        return
    # A revision has no sound, but the first form may have yet to ring.
    kept = {"lines": packet.lines or was.lines, "silent": was.silent, "file": None}
    revised = packet.model_copy(update=kept)
    await outbox.revise_by_id(tx, earlier.id, replace(known, said=_stored(revised)))


def _stored(packet: RelayedMessage) -> dict[str, Any]:
    return packet.model_dump(mode="json", exclude_defaults=True, exclude={"problem"})
