"""What a channel is to be sent about a subject. Pure: the time is an argument.

It compares the subject's problems with what the channel was last told. Nothing is queued, so
nothing goes stale, and an outage or a mute needs no code for its end.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from actions.health.mutes import Mutes
from store.problems import FRONT, Problem, Row, Told

Says = Literal["alert", "edit", "all-clear", "nothing"]


@dataclass(frozen=True, slots=True)
class News:
    says: Says
    """An edit of an alert that has no message of its own is a new message, without sound."""
    rows: Sequence[Row]
    problems: Sequence[Problem]
    """What the message tells of. The first leads: the worst open one, or else the last to end."""
    alert: Told | None
    """The record of the alert that is the channel's last word, if one is."""
    at: float | None
    """When it was decided, unless that was during a mute."""
    is_a_reminder: bool = False
    """A mute has ended, and it is still wrong."""

    @property
    def lead(self) -> Problem:
        return self.problems[0]

    @property
    def failures(self) -> int:
        return sum(each.failed_runs for each in self.problems)

    @property
    def is_past(self) -> bool:
        """Whether the problem has come and gone since the channel last heard of its subject."""
        return self.alert is None and not self.lead.is_open

    @property
    def is_news(self) -> bool:
        """Whether more has changed than a count or a detail."""
        if self.says == "edit":
            return self.alert is not None and self.alert.said != self.lead.kind
        return self.says != "nothing"

    @property
    def in_doubt(self) -> bool:
        """Whether the same news may have arrived already."""
        return any(told.in_doubt for p, told in self.rows if p is self.lead or not self.alert)

    def records(self, chat: int | None, message_id: int | None) -> list[Told]:
        """What to store once the news has been sent as that message, or passed over."""
        said: str | None = self.lead.kind if self.lead.is_open else None
        if self.says == "nothing" and self.alert:
            said = said and self.alert.said
            chat, message_id = self.alert.chat, self.alert.message_id
        elif self.says == "nothing" and not any(told.in_doubt for _, told in self.rows):
            said = None
        # An ended problem stays under the alert for as long as that has its failures to count.
        counted = {p.id for p in self.problems if said and p.failed_runs}
        return [
            Told(
                *(told.problem, told.channel, problem.revision, problem.insists),
                *(self.at or (self.alert or told).at, said, chat, message_id),
                is_done=not problem.is_open and problem.id not in counted,
            )
            for problem, told in self.rows
        ]


def decide(rows: Sequence[Row], mutes: Mutes, now: float) -> News | None:
    """Return None while the news has to wait. `rows` are of one subject on one channel."""
    subject, channel = rows[0][0].subject, rows[0][1].channel
    can_be_muted = any(problem.kind != "fault" for problem, _ in rows)
    is_muted = can_be_muted and mutes.until(subject, now) is not None
    alert = next((told for _, told in rows if told.said), None)
    in_doubt = any(told.in_doubt for _, told in rows)

    def is_worth_an_alert(problem: Problem) -> bool:
        if channel != FRONT and problem.facts.get("is_minor"):
            return False
        was_muted = can_be_muted and mutes.cover(subject, problem.since, problem.ended_at)
        return problem.is_worth_an_alert and not was_muted

    worth_it = [(problem, told) for problem, told in rows if is_worth_an_alert(problem)]
    known = [p for p, _ in rows if p.is_open or alert or in_doubt or is_worth_an_alert(p)]
    known.sort(key=lambda each: (not each.is_open, -(each.ended_at or 0), each.rank))
    news = News("nothing", rows, known or [rows[0][0]], alert, None if is_muted else now)
    has_changed = any(problem.revision != told.revision for problem, told in rows)

    if not news.lead.is_open:
        if not known:
            return news
        if alert and not in_doubt and _is_only_set_aside(known, alert):
            return replace(news, says="edit" if alert.message_id else "nothing")
        return None if is_muted else replace(news, says="all-clear")

    is_insisted_on = any(problem.insists > told.insists for problem, told in worth_it)
    is_still_wrong = any(problem.is_open for problem, _ in worth_it)
    muted_until = mutes.last_end(now, subject) if can_be_muted and is_still_wrong else 0
    is_a_reminder = muted_until > (alert.at if alert else news.lead.raised_at)
    if worth_it and not is_muted and (is_a_reminder or is_insisted_on or in_doubt or not alert):
        return replace(news, says="alert", is_a_reminder=is_a_reminder)
    if in_doubt or (is_muted and not (alert and alert.message_id and has_changed)):
        return None
    if alert and has_changed and (alert.message_id or alert.said != news.lead.kind):
        return replace(news, says="edit")
    return news


def _is_only_set_aside(ended: Sequence[Problem], alert: Told) -> bool:
    """Whether no all-clear is due. With no message to edit, one is if the alert has come right."""
    has_come_right = any(each.kind == alert.said and not each.is_set_aside for each in ended)
    return ended[0].is_set_aside and (alert.message_id is not None or not has_come_right)
