"""Takes what a machine has said into the hub's outbox: once, and in a chat that the hub chooses."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from actions.base.durations import HOUR
from actions.fleet import problems
from actions.fleet.packets import Said
from store import forwarded, machines, outbox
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


class Misbehaves(Notice, kind="misbehaves"):
    machine: str
    how: Misdeed


_KINDS = [each.kind for each in (Relayed, RelayedAtOnce, RelayedFile)]


def subject_of(machine: str) -> str:
    return f"machine:{machine}"


def episode_of(said: Said) -> str:
    return f"{said.number} {said.born_at!r}"


def file_of(state_dir: Path, machine: str, episode: str) -> Path:
    return state_dir / FILES / hashlib.sha256(f"{machine} {episode}".encode()).hexdigest()


async def earlier_form(db: Reader, machine: str, said: Said) -> StoredNotice | None:
    return await outbox.of_any_kind(db, subject_of(machine), _KINDS, episode_of(said))


async def take(tx: Writer, machine: str, said: Said, now: float) -> None:
    if said.problem and said.lines:
        await problems.take(tx, machine, said, said.problem, now)
    elif earlier := await earlier_form(tx, machine, said):
        await _revise(tx, earlier, said)
    elif said.lines and (notice := await _addressed(tx, machine, said, now)):
        await outbox.post(tx, notice)


async def revise_its_cards(tx: Writer, machine: str) -> None:
    """Those of its open runs, which are worded by whether it is silent."""
    going = {run.facts["run_id"] for run in await machines.reports(tx, "run", of=machine)}
    for notice in await outbox.editable_replies(tx, subject_of(machine), Relayed) if going else ():
        told = Relayed.read(notice)
        if told.said.get("open_run") in going:
            await outbox.revise_by_id(tx, notice.id, told)


async def name_the_culprit(tx: Writer, machine: str, how: Misdeed, now: float) -> None:
    """A clone is told once a day for as long as it is there, and the rest once an hour."""
    period = now // (24 * HOUR if how == "clone" else HOUR)
    told = Misbehaves(machine, how).addressed("fleet", now, f"{machine} {how} {period}", alert=True)
    await outbox.post(tx, told)


async def _addressed(db: Reader, machine: str, said: Said, now: float) -> StoredNotice | None:
    """An alert goes to the alert chat. Anything else may also go where the machine was asked."""
    shape = RelayedFile if said.file else RelayedAtOnce if said.is_pressing else Relayed
    notice = shape(machine, _stored(said)).addressed(subject_of(machine), now, episode_of(said))
    if said.chat is None or said.is_alert:
        # Alerts go first, so an all-clear that was none could come after a later one.
        return replace(notice, alert=(said.is_alert or said.is_an_all_clear) and not said.file)
    if not await forwarded.was_asked_in(db, machine, said.chat, said.topic):
        return None
    request = await forwarded.get(db, said.request or "")
    is_its_own = request and (request.machine, request.chat) == (machine, said.chat)
    reply_to = request.reply_to if request and is_its_own else None
    return replace(notice, chat=said.chat, topic=said.topic, reply_to=reply_to)


async def _revise(tx: Writer, earlier: StoredNotice, said: Said) -> None:
    """A repeat changes nothing. Nor does news of one that went in a digest, or was withdrawn."""
    known = Relayed.read(earlier)
    was = Said.model_validate(known.said)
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


def _stored(said: Said) -> dict[str, Any]:
    return said.model_dump(mode="json", exclude_defaults=True)
