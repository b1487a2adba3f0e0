"""When each schedule is due, in words, so that a slip in one is seen before it runs."""

from collections.abc import AsyncIterator
from dataclasses import replace
from datetime import datetime

from actions.base import clock
from actions.base.cron import Expression
from actions.base.local_zone import UnnamedZone
from actions.catalogue.checks import Diagnosis
from actions.jobs.schedules import PUSH, upcoming
from actions.jobs.timetable import Rule
from bot.setup.checks.context import CheckContext
from bot.texts.times import LocalTime


async def in_words(context: CheckContext) -> AsyncIterator[Diagnosis]:
    rules, view = context.settings.timetable, LocalTime(clock.now().at, context.settings.zone)
    is_a_rule = any(map(str.isdigit, str(view.zone)))  # Such as CST-8, which needs no name.
    if rules and isinstance(view.zone, UnnamedZone) and not is_a_rule:
        now = f"now UTC{datetime.now(view.zone):%z}"
        text = f"{view.zone} names no known zone, so times follow the machine's clock, {now}"
        remedy = (
            'If that is not your time, set it in the settings, as in timezone = "Europe/Berlin".'
        )
        yield Diagnosis("warning", text, remedy)
    times = await upcoming(context.app.store.read, rules, view.now) if context.app else []
    paused = {time.action: time.paused_until for time in times if time.paused}
    for name, rule in rules.items():
        who = "status_push" if name == PUSH else name
        with_seconds = [each for each in rule.expressions if Expression.parse(each).seconds]
        for each in with_seconds:
            yield _six_fields(who, replace(rule, cron=each), _less_one_star(rule, each))
        if until := paused.get(name):
            yield Diagnosis("ok", f"{who}: {rule.in_words}; paused until {view.minute(until)}")
        elif name in paused:
            remedy = f"To have it run again: runvigil unpause {who}"
            yield Diagnosis("warning", f"{who}: {rule.in_words}, but it is paused", remedy)
        elif not with_seconds or len(with_seconds) < len(rule.expressions) + rule.at_boot:
            # An interval is counted from the service's last push, and not from now.
            coming = f"; next run: {view.minute(rule.after(view.now))}" if rule.expressions else ""
            yield Diagnosis("ok", f"{who}: {rule.in_words}{coming}")


def _less_one_star(rule: Rule, expression: str) -> Rule | None:
    *five, last = expression.split()
    try:
        Expression.parse(meant := " ".join(five))
    except ValueError:
        return None
    return replace(rule, cron=meant) if last == "*" else None


def _six_fields(name: str, rule: Rule, meant: Rule | None) -> Diagnosis:
    text = f"{name}: {rule.in_words}, since the first of six fields is the second"
    remedy = "Unless you meant that, write five fields: minute, hour, day, month and weekday."
    if meant:
        remedy += f' "{meant.cron}" is {meant.in_words}.'
    return Diagnosis("warning", text, remedy)
