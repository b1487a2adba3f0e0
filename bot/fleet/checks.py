"""Both ends of a fleet: a hub's server and machines, and a machine's way to its hub."""

import asyncio
import ipaddress
import re
import subprocess
from collections.abc import AsyncIterator
from contextlib import suppress

from actions.base.refusal import Refusal
from actions.fleet import membership
from actions.fleet.membership import LINK
from actions.problems import faults
from bot.fleet import certificate, server, texts
from bot.fleet.settings import Fleet, FleetSettings, check_extra
from bot.fleet.views import fleet_of
from bot.setup.checks.context import Check, CheckContext
from bot.setup.diagnosis import Diagnosis

OLDEST_SERVER = 2, 9, 10
SECURITY_FIXES = (2, 11, 16), (2, 12, 7)
"""The first releases of these two lines that have them."""

_PRIVATE = "For a port that faces the internet, use a current nats-server, or a private network"


async def _either_end(context: CheckContext) -> AsyncIterator[Diagnosis]:
    if context.settings.front:
        check_extra()
        yield await _link(context)
    elif settings := context.settings.of(FleetSettings).fleet:
        check_extra()
        yield await _server(settings)
        yield await _port(context, settings)
        if context.app and (fleet := await fleet_of(context.app)):
            yield Diagnosis("ok", texts.summary(fleet) or "no machine has joined yet")
            for machine in [machine for machine in fleet.unseen if not machine.sleeps][:20]:
                said = texts.machine(machine, fleet, context.app.local_time()).text[2:]
                yield Diagnosis("warning", said, "Run doctor there")


async def _server(settings: Fleet) -> Diagnosis:
    program = await server.find(settings)
    said = ""
    with suppress(subprocess.SubprocessError):
        asked = await asyncio.to_thread(
            subprocess.run, [program, "-v"], capture_output=True, text=True, timeout=10
        )
        said = asked.stdout
    if not (found := re.search(r"nats-server: v?((\d+)\.(\d+)\.(\d+))", said)):
        raise Refusal("fleet.server is not nats-server", "Name that program, or remove the key.")
    version = tuple(map(int, found.groups()[1:]))
    if version < OLDEST_SERVER:
        raise Refusal(f"nats-server {found[1]} is too old", "Install 2.9.10 or later.")
    earlier, later = SECURITY_FIXES
    is_fixed = version >= later or earlier <= version < (*later[:2], 0)
    if is_fixed or _is_private(settings.listen.host):
        return Diagnosis("ok", f"nats-server {found[1]}")
    return Diagnosis("warning", f"nats-server {found[1]} lacks later security fixes", _PRIVATE)


async def _port(context: CheckContext, settings: Fleet) -> Diagnosis:
    from bot.fleet.connection import OutOfReach, certificate_at  # Late: it is the extra.

    if not (context.is_served and context.app):
        try:
            settings.listen.listen().close()
        except OSError as error:
            cause = f"fleet.listen, {settings.listen}, cannot be used: {error.strerror}"
            raise Refusal(cause, "Stop what uses it, or choose another.") from None
        return Diagnosis("ok", f"{settings.listen} is free")
    own, _ = await certificate.of_the_hub(context.app.store)
    with suppress(OutOfReach):
        shown = await certificate_at(settings.own_address)
        if certificate.fingerprint(shown) == certificate.fingerprint(own):
            return Diagnosis("ok", f"the server listens on {settings.listen}, with TLS")
    raise Refusal(
        f"The hub's server does not answer on {settings.listen}", "See the service's log."
    )


async def _link(context: CheckContext) -> Diagnosis:
    from bot.fleet import joining  # Late: it is the extra.
    from bot.fleet.connection import LoginRefused, OutOfReach, WrongCertificate

    own = membership.read(context.settings.state_dir)
    try:
        await (await joining.connect(own)).close()
    except (LoginRefused, WrongCertificate) as error:
        return Diagnosis("error", str(error), "runvigil fleet leave, and join by a new invitation")
    except OutOfReach as error:
        return Diagnosis("error", str(error), "Check that the hub's service runs, and any firewall")
    fault = await faults.of(context.app.store.read, LINK) if context.app else None
    if context.is_served and fault and fault.is_lasting:
        return Diagnosis(
            "error", f"the service has no link to the hub: {fault.reason}", "See its log"
        )
    return Diagnosis("ok", f"the hub at {own.host} knows this machine as {own.name}")


def _is_private(host: str) -> bool:
    with suppress(ValueError):
        return not ((address := ipaddress.ip_address(host)).is_global or address.is_unspecified)
    return host == "localhost"


CHECKS = [Check("fleet", _either_end, before="service")]
