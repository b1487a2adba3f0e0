"""What is said about the channels beside Telegram."""

from collections.abc import Mapping
from dataclasses import dataclass

from actions.base import extras
from bot.settings.tables import URL_REMEDY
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


def not_installed(name: str) -> tuple[str, str]:
    cause = f"notify.{name} needs Apprise, which is the extra notify"
    return cause, extras.remedy("notify")


def unreadable(name: str) -> tuple[str, str]:
    remedy = "Check its scheme and parts, and percent-encode signs in a password"
    return f"notify.{name}.url: Apprise cannot read it", f"{remedy}. Or {URL_REMEDY}"


def no_topic(name: str) -> tuple[str, str]:
    remedy = "Write ntfys://HOST/TOPIC, or ntfys://TOPIC for ntfy.sh"
    return f"notify.{name}.url names no topic", f"{remedy}, and percent-encode signs in a password"


def no_recipient(name: str) -> tuple[str, str]:
    cause = f"notify.{name}.url names no recipient that Apprise accepts"
    return cause, "Correct the address, number or channel in it"
