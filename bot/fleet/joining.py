"""Inviting and removing at the hub's terminal, and joining and leaving at a machine's."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from actions.base import clock
from actions.base.refusal import Refusal
from actions.fleet import membership, roster, subjects
from actions.fleet.invitation import Invitation
from actions.fleet.membership import Membership
from actions.fleet.packets import Join, Leave
from actions.runs import service_lock
from bot.app import App
from bot.delivery.channel import ChannelError
from bot.fleet import certificate
from bot.fleet.connection import Connection, LoginRefused, NotTaken, OutOfReach, certificate_at
from bot.fleet.settings import Fleet
from bot.settings.addresses import Address
from store import fleet, marks

_LOADED_WITHIN = 15.0


async def invite(app: App, settings: Fleet, name: str, sleeps: bool) -> Invitation:
    pinned, _ = await certificate.of_the_hub(app.store)
    async with app.store.write() as tx:
        taken = app.settings.catalogue.taken_names
        machine = await roster.invite(tx, name, sleeps, taken, clock.now().at)
    return Invitation(
        name=name,
        host=settings.dialled.host,
        port=settings.dialled.port,
        fingerprint=certificate.fingerprint(pinned),
        secret=machine.invitation or "",
        until=int(machine.invited_until or 0),
    )


async def is_in_force(app: App) -> bool:
    """Whether the server has taken up the roster. With no service, there is no waiting for it."""
    return service_lock.is_served(app.store.folder) and await until_it_is_in_force(app)


async def until_it_is_in_force(app: App) -> bool:
    """Wait until the server has the roster as it is now."""
    give_up, changes = clock.now().tick + _LOADED_WITHIN, await fleet.changes(app.store.read)
    while clock.now().tick < give_up:
        if (await marks.get(app.store.read, "fleet", "changes in force") or 0) >= changes:
            return True
        await asyncio.sleep(0.05)
    return False


async def join(state_dir: Path, invitation: Invitation) -> Membership:
    """The secret is sent only to a server that has shown the invitation's certificate."""
    name, address = invitation.name, Address(invitation.host, invitation.port)
    try:
        pinned = await certificate_at(address)
        if certificate.fingerprint(pinned) != invitation.fingerprint:
            cause = f"The server at {address} has another certificate than the invitation's"
            raise Refusal(cause, "Check fleet.address on the hub, and make a new invitation.")
        password = membership.password_for(state_dir, invitation.secret)
        await _redeem(own := Membership(name, *address, pinned, password), invitation.secret)
    except LoginRefused:
        raise roster.used_or_expired(name) from None
    except NotTaken as refused:
        raise Refusal(refused.declined.cause, refused.declined.remedy) from None
    except OutOfReach as error:
        remedy = "Check the hub's service, its fleet.address and any firewall, and try again."
        raise Refusal(f"Could not join: {error}", remedy) from None
    membership.write(state_dir, own)
    give_up = clock.now().tick + _LOADED_WITHIN  # Until then the server would call it removed.
    while not await _is_let_in(own) and clock.now().tick < give_up:
        await asyncio.sleep(0.2)
    return own


async def _redeem(own: Membership, secret: str) -> None:
    address, invitee = Address(own.host, own.port), subjects.invitee_of(own.name)
    try:
        line = await Connection.open(address, own.certificate, invitee, secret)
        await line.tell_and_close(subjects.JOIN, Join(password=own.password))
    except ChannelError:
        if not await _is_let_in(own):  # Or only the answer was lost, now or at an earlier try.
            raise


async def _is_let_in(own: Membership) -> bool:
    with suppress(OutOfReach):
        await (await connect(own)).close()
        return True
    return False


async def leave(state_dir: Path, own: Membership) -> bool:
    """Delete the credentials, and return whether the hub knows that the machine has left."""
    knows = True
    try:
        await (await connect(own)).tell_and_close(subjects.TELL, Leave())
    except ChannelError as error:
        knows = isinstance(error, LoginRefused)
    membership.remove(state_dir)
    return knows


async def connect(own: Membership, on_close: Callable[[], None] = lambda: None) -> Connection:
    address, user = Address(own.host, own.port), subjects.user_of(own.name)
    return await Connection.open(address, own.certificate, user, own.password, on_close)
