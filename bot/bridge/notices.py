"""Words what only an outside orchestrator reports. The agents word the rest of its cycle."""

from actions.bridge.events import BridgeEscalated, GapReported
from bot.agents.texts import cause_and_fix, loop_of, title
from bot.texts.message import Message, code, inert, line, message
from bot.texts.wording import wording


@wording(GapReported)
def reported_gap(facts: GapReported) -> Message:
    return message(
        line("🔁 ", title(facts), f": the review found a gap · {loop_of(facts.loop, facts.loops)}"),
        line(inert(facts.agent, 40), cause_and_fix(facts.cause, facts.fix)),
    )


@wording(BridgeEscalated)
def escalated(facts: BridgeEscalated) -> Message:
    return message(
        line("❌ ", title(facts), f": its orchestrator has reported {facts.errors} errors"),
        line("the last: ", code(facts.error, 250)),
    )
