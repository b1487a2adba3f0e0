"""Who a relay is from and for, and who gets its result: a waiting terminal, or else the sender."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from actions.base.refusal import Refusal
from actions.base.values import NAME
from actions.catalogue.action import Declarations
from actions.openclaw.gateway import Gateway

if TYPE_CHECKING:
    from actions.openclaw.config import OpenClawConfig

TOKEN_VARIABLE = "GATEWAY_TOKEN_FOR_THE_RELAY"
OWN_NAME = "runvigil"
UNCERTAIN = "[source-uncertain]"

SENT = "sent, and waiting for the answer"
_PUSH_PROMISED = "push-promised"
_AWAITED = "awaited"


@dataclass(frozen=True, slots=True)
class Route:
    url: str
    sender: str
    target: str
    session: str
    """The target's session."""
    caller: str
    """The session whose rights the relay uses: the sender's, or else `openclaw.caller`."""
    is_certain: bool = True
    reply_to: str | None = None
    """The session that gets the result."""

    @property
    def tag(self) -> str:
        return f"[{self.sender}]{'' if self.is_certain else UNCERTAIN}"


@dataclass(frozen=True, slots=True)
class RelayRouter:
    gateway: Gateway
    file: Path | None

    def read(self) -> "OpenClawConfig":
        """Read openclaw.json. We must enforce its allowlist, since we send as the target itself."""
        from actions.openclaw import config  # Late: the settings import this module.

        return config.read(config.locate(self.file))

    def route_from_settings(self, to: str) -> Route:
        return self._route(self.read(), to, OWN_NAME, None, is_certain=True)

    def route_from_terminal(self, to: str, sender: str | None, folder: Path) -> Route:
        """With no sender named, the workspace that holds `folder` suggests one."""
        agents = self.read()
        if sender is None:
            found = [a.id for a in agents.agents if folder.is_relative_to(a.workspace.resolve())]
            guess = found[0] if len(found) == 1 else None
            return self._route(agents, to, guess or "unknown", guess, is_certain=False)
        if (known := agents.resolve(sender)) is None and not NAME.fullmatch(sender):
            raise Refusal("Not a sender's name", "Give your agent's id to --from.", sender)
        if known and known == agents.resolve(to):
            raise Refusal(f"{known} cannot relay to itself", "Name another agent in --to.")
        return self._route(agents, to, known or sender, known, is_certain=known is not None)

    def _route(
        self, agents: "OpenClawConfig", to: str, name: str, sender: str | None, is_certain: bool
    ) -> Route:
        target = agents.require(to)
        sessions = {agent.id: agent.session_key for agent in agents.agents}
        caller = sessions[sender] if sender else self.gateway.caller
        acting = sender or caller.removeprefix("agent:").partition(":")[0]
        if acting not in sessions:
            remedy = f'Set it to an agent\'s session, such as "{agents.agents[0].session_key}".'
            raise Refusal("openclaw.caller is no agent's session", remedy)
        if why := agents.why_blocked(acting, target):
            remedy = f"The owner can allow it: runvigil openclaw link {acting} {target}"
            raise Refusal(f"{acting} may not reach {target}: {why}", remedy)
        reply_to = caller if sender and is_certain else None
        return Route(self.gateway.url, name, target, sessions[target], caller, is_certain, reply_to)


def router_of(declared: Declarations) -> RelayRouter:
    if (router := declared.table(RelayRouter)) is None:
        raise not_set_up()
    return router


def stamp(run_id: str) -> str:
    """Begins the last line of a relay's message, and of its result."""
    return f"runvigil {run_id}:"


def not_set_up() -> Refusal:
    remedy = "Set RUNVIGIL_OPENCLAW__TOKEN in the .env beside the settings."
    return Refusal("OpenClaw is not set up", remedy)


@contextmanager
def awaiting(run_folder: Path) -> Iterator[None]:
    """Claim the result for this terminal. If the terminal is killed, it is pushed after all."""
    with (run_folder / _AWAITED).open("a") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def promise_a_push(run_folder: Path) -> None:
    """Have the result pushed to the sender, even if a terminal waits for the same relay."""
    (run_folder / _PUSH_PROMISED).touch()


def is_awaited(run_folder: Path) -> bool:
    if (run_folder / _PUSH_PROMISED).exists():
        return False
    with (run_folder / _AWAITED).open("a") as file, suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return False
    return True
