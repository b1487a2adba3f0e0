"""What the service knows of its own line to the operator, kept where `status` and `doctor` look."""

from dataclasses import asdict, dataclass
from typing import Literal, NewType

from store import marks
from store.database import Reader, Writer

ChannelPart = NewType("ChannelPart", str)
ServicePart = (
    Literal["delivery", "alert chat", "polling", "the link to the hub", "the settings file"]
    | ChannelPart
)

LINK: ServicePart = "the link to the hub"
SETTINGS: ServicePart = "the settings file"

BROKEN_AFTER = 3
"""Failures in a row before a fault is worth the operator's attention."""


@dataclass(frozen=True, slots=True)
class Fault:
    why: str
    since: float
    failures: int = 1

    @property
    def is_lasting(self) -> bool:
        return self.failures >= BROKEN_AFTER


def of_a_channel(name: str) -> ChannelPart:
    return ChannelPart(f"channel {name}")


async def faults(db: Reader) -> dict[str, Fault]:
    return {part: Fault(**facts) for part, facts in (await marks.of_kind(db, "fault")).items()}


async def note_failure(
    tx: Writer, part: ServicePart, why: str, now: float, weight: int = 1
) -> Fault:
    known = (await faults(tx)).get(part, Fault(why, now, 0))
    fault = Fault(why, known.since, known.failures + weight)
    await marks.put(tx, "fault", part, asdict(fault))
    return fault


async def note_success(tx: Writer, part: ServicePart) -> Fault | None:
    """Return the fault that this ends, if there was one."""
    if fault := (await faults(tx)).get(part):
        await marks.drop(tx, "fault", part)
    return fault


async def note_poll(tx: Writer, now: float) -> None:
    await marks.put(tx, "service", "last good poll", now)


async def last_good_poll(db: Reader) -> float | None:
    at: float | None = await marks.get(db, "service", "last good poll")
    return at
