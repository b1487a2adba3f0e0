"""The wording of a rollout: the question, the progress and the result."""

from actions.base.phrases import as_many_as_fit
from actions.fleet.rollouts import Proposal
from bot.fleet import texts
from bot.texts import cautions
from bot.texts.message import (
    Button,
    Line,
    Message,
    code,
    counted,
    dotted,
    inert,
    line,
    message,
    page,
)
from store.fleet import Rollout

_MOST_KINDS = 10


def about(proposal: Proposal, parallel: int) -> str:
    names = [*proposal.targets]
    pace = f", {parallel} at a time" if len(names) > parallel else ""
    silent = f" {len(proposal.silent)} silent, and tried last." if proposal.silent else ""
    return f"On {counted(len(names), 'machine')}{pace}: {as_many_as_fit(names, 220)}.{silent}"


def waiting_for(proposal: Proposal) -> str:
    return f"Silent: {as_many_as_fit(proposal.silent, 220)}. That can take five minutes more."


def card(rollout: Rollout) -> Message:
    if rollout.ended_at:
        return message(_headline(rollout))
    going = (
        line("going: ", as_many_as_fit(rollout.at("going"), 150)) if rollout.at("going") else None
    )
    stop = Button("Start no more", ("halt", rollout.key), once=True)
    can_be_stopped = rollout.unasked and not (rollout.is_stopped or _troubles(rollout))
    listed = page([_headline(rollout), going], [*_troubles(rollout), *_cautions(rollout)])
    return message(*listed.lines, buttons=[stop if can_be_stopped else None])


def result(rollout: Rollout) -> Message:
    done, skipped, left = rollout.at("completed"), rollout.at("skipped"), rollout.unasked
    below = [
        line("completed: ", as_many_as_fit(done, 100)) if done else None,
        line("skipped: ", as_many_as_fit(skipped, 60)) if skipped else None,
        line("not started: ", as_many_as_fit(left, 100)) if left else None,
    ]
    troubled = [*rollout.at("failed"), *rollout.at("unknown"), *rollout.cautions][:3]
    buttons = [*map(texts.button, troubled)]
    entries = [*_troubles(rollout), *_cautions(rollout)]
    return message(*page([_headline(rollout)], entries, below).lines, buttons=buttons)


def _headline(rollout: Rollout) -> Line:
    icon, state = "▶️", "under way"
    if rollout.ended_at:
        icon, state = "⏹", "skipped" if rollout.was_skipped else "stopped"
        if rollout.has_passed:
            icon, state = cautions.ICON if rollout.cautions else "✅", "completed"
        elif rollout.at("failed") or rollout.at("unknown"):
            icon, state = ("❌", "failed") if rollout.at("failed") else ("❔", "stopped")
    name = inert(f"all:{' '.join(rollout.wish['words'][1:])}", 80)
    done = f"{len(rollout.at('completed'))} of {counted(len(rollout.targets), 'machine')} done"
    kinds = [*dict.fromkeys(kind for own in rollout.cautions.values() for kind in own)]
    head = line(f"{icon} ", name, f" {state}")
    return dotted(head, line(done, cautions.in_brackets(kinds[:_MOST_KINDS]))) or head


def _cautions(rollout: Rollout) -> list[Line]:
    return [
        line(f"{cautions.ICON} {name}: ", cautions.named(kinds[:_MOST_KINDS]))
        for name, kinds in rollout.cautions.items()
    ]


def _troubles(rollout: Rollout) -> list[Line]:
    icons = {"failed": "❌", "unknown": "❔"}
    return [
        line(f"{icons[stage]} {name}: ", code(why, 120))
        for name, (stage, why) in rollout.standings.items()
        if stage in icons
    ]
