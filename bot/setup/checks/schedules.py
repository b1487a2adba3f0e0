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
from bot.texts import doctor_schedules as texts
from bot.texts.times import LocalTime


async def in_words(context: CheckContext) -> AsyncIterator[Diagnosis]:
    rules, view = context.settings.timetable, LocalTime(clock.now().at, context.settings.zone)
    is_a_rule = any(map(str.isdigit, str(view.zone)))  # Such as CST-8, which needs no name.
    if rules and isinstance(view.zone, UnnamedZone) and not is_a_rule:
        yield texts.unnamed_zone(view, f"{datetime.now(view.zone):%z}")
    times = await upcoming(context.app.store.read, rules, view.now) if context.app else []
    paused = {time.action: time.paused_until for time in times if time.paused}
    for name, rule in rules.items():
        who = "status_push" if name == PUSH else name
        with_seconds = [each for each in rule.expressions if Expression.parse(each).seconds]
        for each in with_seconds:
            yield texts.six_fields(who, replace(rule, cron=each), _less_one_star(rule, each))
        if name in paused:
            yield texts.paused(who, rule, paused[name], view)
        elif not with_seconds or len(with_seconds) < len(rule.expressions) + rule.at_boot:
            yield texts.schedule(who, rule, view)


def _less_one_star(rule: Rule, expression: str) -> Rule | None:
    *five, last = expression.split()
    try:
        Expression.parse(meant := " ".join(five))
    except ValueError:
        return None
    return replace(rule, cron=meant) if last == "*" else None
