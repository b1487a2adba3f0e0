"""Words what a hub tells of its fleet, and what its machines have said."""

import asyncio
import re
from dataclasses import replace

from actions.fleet import relayed
from actions.fleet.packets import RelayedMessage
from actions.fleet.relayed import MachineMisbehaves, NewsTaken, Relayed, RelayedAtOnce, RelayedFile
from actions.fleet.requests import PassedOn, RequestFate
from actions.fleet.roster import RosterChanged
from bot.delivery.compose import Composed, Draft, NotYet, reader
from bot.fleet import texts
from bot.fleet.relayed_texts import from_a_machine
from bot.texts.message import Document, Message, line
from store import fleet as stored

PATIENCE = 3.0
"""A machine that answers within this needs no word of ours."""


def _said(d: Draft, told: Relayed) -> Message:
    return from_a_machine(told.machine, RelayedMessage.model_validate(told.said))


@reader(Relayed)
async def _unless_overtaken(d: Draft, told: Relayed) -> Composed:
    """Its machine cannot know whether the first form has left the hub, nor tell of its silence."""
    said = RelayedMessage.model_validate(told.said)
    if said.only_as_an_edit and d.notice.message_id is None:
        return None
    message = from_a_machine(told.machine, said)
    run_id = said.open_run if d.notice.chat else None
    machine = await stored.get_machine(d.app.store.read, told.machine) if run_id else None
    if not (machine and machine.is_silent):
        return message
    head = texts.unknown_run(f"{machine.name}:{run_id}", machine.last_seen_at or d.time.now, d.time)
    return replace(message, lines=[head, *message.lines[1:]])


reader(RelayedAtOnce, stands_alone=True, despite_mutes=True)(_said)
reader(NewsTaken)(lambda d, n: None)
reader(RosterChanged, despite_mutes=True)(lambda d, n: texts.roster_changed(n.machine, n.what))
reader(MachineMisbehaves, despite_mutes=True)(lambda d, n: texts.misbehaves(n.machine, n.how))


@reader(RelayedFile, is_upload=True, stands_alone=True)
async def _file(d: Draft, told: RelayedFile) -> Message:
    said, file = _said(d, told), RelayedMessage.model_validate(told.said).file
    assert file is not None
    path = relayed.file_of(d.app.store.folder, told.machine, d.notice.episode)
    try:
        content = await asyncio.to_thread(path.read_bytes)
    except FileNotFoundError:
        return said.with_lines(line("Its file is no longer on the hub. Ask for it again."))
    name = re.sub(r"[^\w.-]", "_", f"{told.machine}-{file.name}")[:120]
    return replace(said, document=Document(name, content, file.is_photo))


@reader(PassedOn)
async def _passed_on(d: Draft, _: PassedOn) -> Composed:
    db = d.app.store.read
    if (request := await stored.get_request(db, d.notice.episode)) is None:
        return None
    is_unanswered = request.state == "waiting" or (
        request.only_looks and request.state == "expired"
    )
    if not is_unanswered:
        is_on_the_screen = d.notice.message_id and not request.only_looks
        return texts.fate(request, request.state) if is_on_the_screen else None
    machine, fleet = (
        await stored.get_machine(db, request.machine),
        await d.app.fleet(request.machine),
    )
    if not (machine and fleet):
        return None
    wait = d.notice.created_at + PATIENCE - d.time.now
    if 0 < wait <= PATIENCE and not machine.is_silent:
        return NotYet(wait)
    return texts.out_of_reach(machine, request, fleet, d.time)


@reader(RequestFate)
async def _fate(d: Draft, told: RequestFate) -> Composed:
    request = await stored.get_request(d.app.store.read, told.key)
    is_overtaken = (
        request and told.fate == "in doubt" and request.state not in ("in doubt", "unknown")
    )
    return texts.fate(request, told.fate) if request and not is_overtaken else None
