"""The NATS subjects and accounts. Each machine has its own account, so none hears another."""

from collections.abc import Iterable
from typing import Any

from store.fleet import Machine

HUB = "hub"
TELL, JOIN, ASK = "tell", "join", "ask"

_MOST_CONNECTIONS = 16
"""More than one, since a dead line counts until the server has noticed."""


def user_of(name: str) -> str:
    return f"machine-{name}"


def invitee_of(name: str) -> str:
    return f"invitee-{name}"


def accounts(hubs_password: str, machines: Iterable[Machine]) -> dict[str, Any]:
    """For the server's settings. What a machine sends as `tell` reaches the hub as `tell.NAME`."""
    exports: list[object] = []
    imports: list[object] = []
    found = {HUB: _account(HUB, hubs_password) | {"exports": exports, "imports": imports}}
    for machine in machines:
        name, user = machine.name, user_of(machine.name)
        found[user] = _guest(user, machine.password, TELL, name)
        found[user]["exports"] = [{"service": f"{ASK}.*", "accounts": [HUB]}]
        exports.append({"service": f"{TELL}.{name}", "accounts": [user]})
        imports.append(_import(user, f"{ASK}.*", f"{ASK}.{name}.*"))
        if machine.invitation:
            invitee = invitee_of(name)
            found[invitee] = _guest(invitee, machine.invitation, JOIN, name)
            exports.append({"service": f"{JOIN}.{name}", "accounts": [invitee]})
    return found


def _account(user: str, password: str) -> dict[str, Any]:
    return {"users": [{"user": user, "password": password}]}


def _guest(user: str, password: str, subject: str, name: str) -> dict[str, Any]:
    return _account(user, password) | {
        "imports": [_import(HUB, f"{subject}.{name}", subject)],
        "limits": {"max_connections": _MOST_CONNECTIONS},
    }


def _import(account: str, subject: str, known_as: str) -> object:
    return {"service": {"account": account, "subject": subject}, "to": known_as}
