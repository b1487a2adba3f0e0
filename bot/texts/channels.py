"""Which channels have taken a drill's alerts."""

from collections.abc import Mapping
from dataclasses import dataclass

from bot.texts.message import Line, inert, line


@dataclass(frozen=True, slots=True)
class DrillReceipt:
    """What a channel has made of a drill's alerts."""

    took_it: bool | None
    """None if it could not be tried."""
    why: str | None = None


def of_a_drill(taken: Mapping[str, DrillReceipt]) -> list[Line]:
    took = ", ".join(name for name, each in taken.items() if each.took_it)
    others = [
        line(
            f"❌ {name} did not take it: " if each.took_it is False else f"{name} waits: ",
            inert(each.why or "", 70),
        )
        for name, each in taken.items()
        if not each.took_it
    ]
    return [*([line(f"taken by: {took}")] if took else []), *others]
