"""Words what a hub tells of its fleet, and what its machines have said."""

import asyncio
import re
from dataclasses import replace

from actions.fleet import relayed
from actions.fleet.packets import RelayedMessage
from actions.fleet.relayed import (
    MachineMisbehaves,
    Misbehaviour,
    NewsTaken,
    Relayed,
    RelayedAtOnce,
    RelayedFile,
)
from actions.fleet.requests import PassedOn, RequestFate
from actions.fleet.rollouts import RolloutCard, RolloutEnded
from actions.fleet.roster import RosterChanged
from actions.problems.news import News
from bot.app import App
from bot.delivery.compose import Composed, Draft, NotYet, reader
from bot.fleet import rollout_texts, texts
from bot.fleet.relayed_texts import from_a_machine
from bot.fleet.settings import FleetSettings
from bot.fleet.views import fleet_of
from bot.texts import news, problems
from bot.texts.message import Button, Document, Message, line, message
from bot.texts.wording import wording
from store import fleet as stored

PATIENCE = 3.0
"""A machine that answers within this needs no word of ours."""

_MISBEHAVIOURS: dict[Misbehaviour, tuple[str, str]] = {
    "flood": ("sends too much, and is being limited", "The rest waits there. Look at its jobs."),
    "nonsense": (
        "sends what the hub cannot read",
        "Check its installation, or remove it: runvigil fleet remove {}",
    ),
    "clone": (
        "has a clone: a second machine uses its credentials",
        "Only the first is heard. On the copy, delete fleet.json and join by a new name.",
    ),
}


@reader(RelayedAtOnce, stands_alone=True, despite_mutes=True)
def _at_once(d: Draft, told: Relayed) -> Message:
    return from_a_machine(told.machine, told.packet)


@reader(Relayed)
async def _unless_overtaken(d: Draft, told: Relayed) -> Composed:
    """Its machine cannot know whether the first form has left the hub, nor tell of its silence."""
    said = told.packet
    if said.only_as_an_edit and d.notice.message_id is None:
        return None
    worded = from_a_machine(told.machine, said)
    run_id = said.open_run if d.notice.chat else None
    machine = await stored.get_machine(d.app.store.read, told.machine) if run_id else None
    if not (machine and machine.is_silent):
        return worded
    head = texts.unknown_run(f"{machine.name}:{run_id}", machine.last_seen_at or d.time.now, d.time)
    return replace(worded, lines=[head, *worded.lines[1:]])


reader(NewsTaken)(lambda d, n: None)


@wording(RosterChanged, despite_mutes=True)
def _roster_changed(change: RosterChanged) -> Message:
    name, what = change.machine, change.what
    where = "from the fleet" if what == "was removed" else "the fleet"
    test = Button("Self-test", ("self-test", f"{name}:"), once=True) if what == "joined" else None
    return message(line("➕" if test else "➖", f" {name} {what} {where}"), buttons=[test])


@wording(MachineMisbehaves, despite_mutes=True)
def _misbehaves(told: MachineMisbehaves) -> Message:
    what, remedy = _MISBEHAVIOURS[told.how]
    return message(line(f"⚠️ {told.machine} {what}"), line(remedy.format(told.machine)))


@reader(RelayedFile, is_upload=True, stands_alone=True)
async def _file(d: Draft, told: RelayedFile) -> Message:
    said, file = from_a_machine(told.machine, told.packet), told.packet.file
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
    machine = await stored.get_machine(db, request.machine)
    fleet = await fleet_of(d.app, request.machine)
    if not (machine and fleet):
        return None
    wait = d.notice.created_at + PATIENCE - d.time.now
    if 0 < wait <= PATIENCE and not machine.is_silent:
        return NotYet(wait)
    return texts.out_of_reach(machine, request, fleet, d.time)


@reader(RolloutCard)
async def _rollout_card(d: Draft, _: RolloutCard) -> Composed:
    rollout = await stored.get_rollout(d.app.store.read, d.notice.episode)
    is_overtaken = rollout and rollout.ended_at and not d.notice.message_id
    return rollout_texts.card(rollout) if rollout and not is_overtaken else None


@reader(RolloutEnded)
async def _rollout_ended(d: Draft, _: RolloutEnded) -> Composed:
    rollout = await stored.get_rollout(d.app.store.read, d.notice.episode)
    return rollout_texts.result(rollout) if rollout else None


@reader(RequestFate)
async def _fate(d: Draft, told: RequestFate) -> Composed:
    request = await stored.get_request(d.app.store.read, told.key)
    is_overtaken = (
        request and told.fate == "in doubt" and request.state not in ("in doubt", "unknown")
    )
    return texts.fate(request, told.fate) if request and not is_overtaken else None


async def _silent(d: Draft, news: News) -> Message:
    lead = news.lead
    unknown = line("What runs there is unknown.", " An all-clear will follow." * lead.is_open)
    return message(problems.entry(lead, d.time), unknown, buttons=[texts.button(lead.name)])


async def _relayed_news(d: Draft, news: News) -> Message:
    """A machine's alert or all-clear, in the machine's own words."""
    lead = news.lead
    said = from_a_machine(lead.machine or "", RelayedMessage.model_validate(lead.facts["said"]))
    return replace(said, silent=said.silent and not news.is_a_reminder)


ALERTS = {"silent": _silent, "relayed": _relayed_news}


async def after_a_restore(app: App) -> Message:
    """A hub says which machines it still has."""
    if app.settings.of(FleetSettings).fleet is None:
        return message()
    joined = [each.name for each in await stored.machines(app.store.read) if not each.invitation]
    listed = news.naming("The hub now has ", joined) or line("The hub now has no machines")
    return message(line(listed, ". Any other must join again."), buttons=[texts.MACHINES])
