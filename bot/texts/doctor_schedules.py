"""What `doctor` can find about schedules."""

from actions.catalogue.checks import Diagnosis
from actions.jobs.timetable import Rule
from bot.texts.times import LocalTime


def schedule(name: str, rule: Rule, view: LocalTime) -> Diagnosis:
    # An interval is counted from the service's last push, and not from now.
    coming = f"; next run: {view.minute(rule.after(view.now))}" if rule.expressions else ""
    return Diagnosis("ok", f"{name}: {rule.in_words}{coming}")


def paused(name: str, rule: Rule, until: float | None, view: LocalTime) -> Diagnosis:
    if until:
        return Diagnosis("ok", f"{name}: {rule.in_words}; paused until {view.minute(until)}")
    remedy = f"To have it run again: runvigil unpause {name}"
    return Diagnosis("warning", f"{name}: {rule.in_words}, but it is paused", remedy)


def six_fields(name: str, rule: Rule, meant: Rule | None) -> Diagnosis:
    text = f"{name}: {rule.in_words}, since the first of six fields is the second"
    remedy = "Unless you meant that, write five fields: minute, hour, day, month and weekday."
    if meant:
        remedy += f' "{meant.cron}" is {meant.in_words}.'
    return Diagnosis("warning", text, remedy)


def unnamed_zone(view: LocalTime, offset: str) -> Diagnosis:
    text = f"{view.zone} names no known zone, so times follow the machine's clock, now UTC{offset}"
    remedy = 'If that is not your time, set it in the settings, as in timezone = "Europe/Berlin".'
    return Diagnosis("warning", text, remedy)
