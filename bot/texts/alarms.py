"""What runvigil says when it cannot do its job, and when it can again."""

from collections.abc import Mapping

from actions.runs.alarms import STARTING, Alarm, DueTimes
from bot.texts.message import Line, Message, and_more, counted, inert, line, message, page
from bot.texts.times import LocalTime
from store.outbox import Notice

_MOST_NAMED = 5


class NotRun(Notice, kind="unrecorded"):
    unrecorded: dict[str, DueTimes]


def alert(alarm: Alarm) -> Message:
    if STARTING in alarm.parts:
        return message(
            line("🚨 runvigil cannot start: ", inert(alarm.why, 200)),
            line("Runs under way go on. There are no schedules or alerts until it is fixed."),
        )
    return message(
        line("🚨 runvigil cannot do its job: ", inert(alarm.why, 200)),
        line("Failing: ", inert(", ".join(alarm.parts))),
        line("Runs under way go on, and deadlines hold. An all-clear will follow."),
    )


def excuse(why: str) -> Message:
    return message(
        line("🚨 I cannot take commands now: ", inert(why, 200)),
        line("Yours waits until that is fixed."),
    )


def due_meanwhile(unrecorded: Mapping[str, DueTimes], time: LocalTime) -> list[str]:
    head = line("Due meanwhile, and not run:")
    entries = [_due(name, due, time) for name, due in unrecorded.items()]
    lines = [head, *entries[:_MOST_NAMED], and_more(len(entries) - _MOST_NAMED)]
    return [each.text for each in lines if each and entries]


def not_run(unrecorded: Mapping[str, DueTimes], time: LocalTime) -> Message:
    why = next((due.why for due in unrecorded.values() if due.why), None)
    head = line("❌ Due and not run, since it could not be recorded")
    entries = [_due(name, due, time) for name, due in unrecorded.items()]
    return message(*page([head], entries, [line(inert(why, 160)) if why else None]).lines)


STATE_FOLDER_GONE = message(
    line("🚨 runvigil has stopped: its state folder was moved or removed"),
    line("Runs under way go on. Point state_dir at the folder, and start the service again."),
)


def _due(name: str, due: DueTimes, time: LocalTime) -> Line:
    times = counted(due.times, "time")
    return line(inert(name, 60), f": {times}, from {time.minute(due.first)}")
