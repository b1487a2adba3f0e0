"""Mutes and pauses: how one stands, and who has changed it."""

from collections.abc import Sequence

from actions.base.durations import worded
from actions.base.phrases import first_few
from actions.health.mutes import EVERYTHING, Mutes
from actions.jobs.control import Quieted
from actions.jobs.schedules import Upcoming
from actions.jobs.scope import ONLY_THE_HUB, WORDS_FOR_ALL
from bot.texts import problems, status
from bot.texts.message import Button, Line, Message, inert, line, message
from bot.texts.overview import Section
from bot.texts.times import LocalTime

_ICONS = {"muted": "🔕", "unmuted": "🔔", "paused": "⏸", "unpaused": "▶️"}


def by_someone(change: Quieted, view: LocalTime) -> Message:
    everything = "everything" if change.verb.endswith("muted") else "every schedule"
    what = _named(change.name, "the job ") if change.name else everything
    until = f" until {view.minute(change.until)}" if change.until else None
    return message(
        line(f"{_ICONS[change.verb]} ", inert(change.by, 70), f" {change.verb} ", what, until)
    )


def mute(
    name: str | None,
    targets: Sequence[str],
    muted: Mutes,
    view: LocalTime,
    sections: Sequence[Section],
) -> Message:
    """As it stands now, which a wider mute may decide."""
    ends = muted.ends(view.now)
    what = _named(name, "The job ") if name else "Everything"
    own = min(ends.get(target, 0) for target in targets)
    wider = max([EVERYTHING, targets[0].partition(" ")[0]], key=lambda each: ends.get(each, 0))
    if ends.get(wider, 0) > own:
        whole = "everything" if wider == EVERYTHING else wider
        until = f" stays muted until {view.minute(ends[wider])}"
        return message(
            line("🔕 ", what, until, ", since ", inert(whole), " is."),
            buttons=[_unmute(f"Unmute {whole}", wider)],
        )
    if not (own or name) and (theirs := [each for s in sections for each in s.muted]):
        still = line("🔕 Still muted on their machines: ", inert(first_few(theirs, 5), 300))
        undo = (_unmute(f"Unmute {each}"[:64], each) for each in theirs[:5])
        return message(line("🔔 The hub mutes nothing."), still, buttons=undo)
    if not own:
        return message(
            line("🔔 ", what, " is not muted.") if name else line("🔔 Nothing is muted.")
        )
    return message(
        line("🔕 ", what, f" is muted for {_left(own, view)}, until {view.minute(own)}."),
        line("Runs go on and are recorded. What is still wrong then will be told."),
        buttons=[_unmute("Unmute", name or EVERYTHING)],
    )


def pause(
    action: str | None, upcoming: Sequence[Upcoming], view: LocalTime, sections: Sequence[Section]
) -> Message:
    own = [time for time in upcoming if action in (None, time.action)]
    held = [time for time in own if time.paused]
    end = min((time.paused_until for time in held if time.paused_until), default=None)
    until = f"until {view.minute(end)}" if end else "until you unpause it"
    what = _named(action, "The action ") if action else None
    is_a_hub = action is None and any(section.reach for section in sections)
    of = " of the hub" if is_a_hub else ""
    if not held:
        said = line(what or f"Every action{of}", " runs on its schedule again.")
    elif action:
        said = line(what, f" will not start on its schedule {until}.")
    else:
        said = line(f"No action{of} will start on its schedule {until}.")
    undo = Button("Unpause", ("unpause", action or EVERYTHING), once=True, answers=True)
    return message(
        said,
        line(ONLY_THE_HUB) if is_a_hub and held else None,
        status.next_due(own, view),
        status.paused(upcoming, view, sections),
        buttons=[undo] if held else [],
    )


def _named(job: str, as_a_job: str) -> Line:
    """A job that is named "all" must not read as everything."""
    return line(as_a_job if job.casefold() in WORDS_FOR_ALL else None, problems.name(job))


def _unmute(label: str, name: str) -> Button:
    return Button(label, ("unmute", *name.split()), once=True, answers=True)


def _left(end: float, view: LocalTime) -> str:
    """A moment has passed since it was set, which must not make 2 h into 1 h 59 min."""
    left = end - view.now
    return worded(left if left < 90 else round(left / 60) * 60)
