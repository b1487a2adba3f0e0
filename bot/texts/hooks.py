"""Sessions at the keyboard: the ring, which has none of their text."""

from actions.base.durations import worded
from bot.texts.message import Message, inert, line, message
from bot.texts.times import LocalTime
from store.ledger import Entry, OwnerWait


def waiting(wait: OwnerWait) -> str:
    turn = f"a turn of {worded(wait.turn_took)}" if wait.turn_took else "its turn"
    return {
        "start": "waits for a prompt",
        "interrupt": "waits for a prompt",
        "permission": "waits for a permission",
        "answer": "waits for your answer",
        "turn": f"has ended {turn}",
        "error": f"has ended {turn} with an error",
    }[wait.cause]


def ring(entry: Entry, wait: OwnerWait, view: LocalTime) -> Message:
    who = line(inert(entry.cycle, 40), " in ", inert(entry.target, 80))
    return message(
        line("🔔 ", who, f" {waiting(wait)}"),
        line(f"nothing has happened since {view.minute(wait.since)}"),
    )
