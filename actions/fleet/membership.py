"""A machine's credentials for its hub. They are in a file, so an alarm needs no store."""

import hashlib
import secrets
from dataclasses import dataclass, field
from pathlib import Path

from actions.base import atomic
from actions.base.refusal import Refusal
from store import codec

FILE = "fleet.json"
LINK = "the link to the hub"
"""The name of a machine's fault while its hub is out of reach."""

_SEED = "fleet.seed"


@dataclass(frozen=True, slots=True)
class Membership:
    name: str
    host: str
    port: int
    certificate: str
    password: str = field(repr=False)


def exists(state_dir: Path) -> bool:
    return (state_dir / FILE).exists()


def read(state_dir: Path) -> Membership:
    try:
        return codec.loads(Membership, (state_dir / FILE).read_bytes())
    except FileNotFoundError:
        raise Refusal("This machine is in no fleet", "Join one: runvigil fleet join.") from None
    except ValueError:
        remedy = "Delete it, and join again with a new invitation."
        raise Refusal(f"{FILE} in the state folder is damaged", remedy) from None


def password_for(state_dir: Path, secret: str) -> str:
    """A password that is the same at each try of one invitation, and that only we can derive."""
    if not (seed := state_dir / _SEED).exists():
        atomic.write(seed, secrets.token_bytes(32))
    return hashlib.sha256(seed.read_bytes() + secret.encode()).hexdigest()


def write(state_dir: Path, membership: Membership) -> None:
    atomic.write(state_dir / FILE, codec.dumps(membership).encode())
    (state_dir / _SEED).unlink(missing_ok=True)


def remove(state_dir: Path) -> None:
    (state_dir / FILE).unlink(missing_ok=True)
