"""Sessions at the keyboard: the ring, which has none of their text, and what `hook` prints."""

from actions.base.durations import worded
from actions.ledger.hooks.agents import CODEX, HookedAgent
from actions.ledger.hooks.switches import Switch
from bot.texts.message import Message, inert, line, message
from bot.texts.times import LocalTime
from store.ledger import Entry, OwnerWait

UNSERVED = "No service is running, so nothing will ring until you start it: runvigil serve"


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


def installed(agent: HookedAgent, is_new: bool, ring_after: float) -> str:
    done = f"{'Added the hooks to' if is_new else 'The hooks are already in'} {agent.file}."
    effect = f"A new session of {agent.title} rings once it has waited {worded(ring_after)}."
    trust = "Codex runs a hook only once you trust it, and asks about these at its next start."
    return "\n".join([done, effect, *([trust] if is_new and agent is CODEX else [])])


def switched_off(switch: Switch) -> str:
    return f"But {switch.setting} is set in {switch.file}: take it out, or no hook will run."


def removed(agent: HookedAgent, were_there: bool) -> str:
    return (
        f"{'Removed the hooks from' if were_there else 'No hook of runvigil is in'} {agent.file}."
    )
