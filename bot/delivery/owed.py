"""What one channel has yet to be sent, and its record of what it was.

That is the news of the problems, and the outbox's messages. A fallback's delay applies here.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from actions.base import clock
from actions.base.clock import Moment
from actions.base.durations import DAY, HOUR
from actions.health import mutes
from actions.health.mutes import EVERYTHING, Mutes
from actions.problems import recording
from actions.problems.news import News, decide
from actions.runs.folder import RunFolder
from actions.runs.notices import RunFailed
from bot.delivery.compose import wording_of
from bot.settings.tables import Notify
from store import deliveries, outbox, problems, runs
from store.database import Reader, Store, Writer
from store.outbox import Notice, StoredNotice
from store.problems import FRONT

FIRST_TRY = 5.0
"""What Telegram gets for an alert that could not be sent before, as while the service was down."""
GIVE_UP_AFTER = HOUR
"""For a message that Telegram keeps refusing, unless it is an alert."""
NOTIFIER_GIVES_UP_AFTER = DAY
"""For a message that keeps failing there, once Telegram has it."""


class OfProblems(Notice, kind="problem"):
    """The news of a subject's problems. It is never stored, but decided anew for each send."""


@dataclass(frozen=True, slots=True, kw_only=True)
class NewsNotice(StoredNotice):
    news: News


@dataclass(slots=True)
class Due:
    to_send: list[StoredNotice] = field(default_factory=list)
    to_drop: list[StoredNotice] = field(default_factory=list)
    waits: dict[int | None, float] = field(default_factory=dict)
    """On a fallback, the seconds that Telegram still has for a notice."""
    next_mute_end: float = float("inf")
    has_a_new_drill: bool = False


class Owed:
    def __init__(self, store: Store, channel: str = FRONT) -> None:
        self._store = store
        self._channel = channel
        self._first_seen: dict[int | None, Moment] = {}
        self._with_the_front: set[int | None] = set()

    async def read(self, settings: Notify | None = None) -> Due:
        """`settings` are a notifier's. New messages come before edits, and alerts first."""
        db, now = self._store.read, clock.now()
        muted, due, at_once = await mutes.read(db), Due(), set[int | None]()
        due.next_mute_end = min(muted.ends(now.at).values(), default=due.next_mute_end)
        behind = await problems.behind(db, self._channel, muted.last_end(now.at))
        decided = await _news(db, self._channel, behind, muted, now.at)
        news = [_as_a_notice(each, muted, now.at) for each in decided.values()]
        if settings is None:
            owed = [*news, *await outbox.pending(db)]
        else:
            owed = [*news, *await self._beside_the_front(news, muted, due, at_once)]
        self._first_seen = {each.id: self._first_seen.get(each.id, now) for each in owed}
        for notice in owed:
            falls_back = settings and settings.when == "fallback" and notice.id not in at_once
            is_muted, is_of_a_run = await _is_muted(db, notice, muted, now.at)
            is_passed_over = falls_back and notice.id in self._with_the_front
            is_no_news = isinstance(notice, NewsNotice) and notice.news.says == "nothing"
            if is_passed_over or is_no_news or (is_muted and is_of_a_run):
                due.to_drop.append(notice)
            elif not is_muted:
                due.to_send.append(notice)
                if settings and falls_back:
                    raised_at, seen = notice.created_at, self._first_seen[notice.id]
                    due.waits[notice.id] = falls_back_in(settings, raised_at, seen, now.tick)
        due.to_send.sort(key=lambda n: (bool(n.message_id), not n.alert, n.alert and n.created_at))
        return due

    async def _beside_the_front(
        self, news: Sequence[NewsNotice], muted: Mutes, due: Due, at_once: set[int | None]
    ) -> list[StoredNotice]:
        """Return a notifier's messages. Note what the front has, and what does not wait for it."""
        db, ids = self._store.read, {each.subject: each.id for each in news}
        theirs = await _news(db, FRONT, [*ids], muted, clock.now().at)
        self._with_the_front = {ids[s] for s in ids if not (s in theirs and theirs[s].is_news)}
        for notice in news:
            ours = notice.news
            is_another_kind = ours.alert and ours.alert.said != ours.lead.kind
            if is_another_kind or (ours.says != "alert" and (notice.in_doubt or not ours.is_past)):
                at_once.add(notice.id)  # This channel's last word has become untrue.
        waiting = await deliveries.waiting(db, self._channel)
        drills = await deliveries.of_drills(db, [n.id for n, _ in waiting]) if waiting else set()
        at_once |= drills
        due.has_a_new_drill = any(n.id in drills and not own.error for n, own in waiting)
        self._with_the_front |= {notice.id for notice, _ in waiting if notice.sent_revision}
        unsent: dict[str, Any] = dict.fromkeys(("chat", "sent_chat", "message_id"))
        return [replace(n, in_doubt=own.in_doubt, sent_revision=0, **unsent) for n, own in waiting]

    async def has_ended_since(self, notice: StoredNotice) -> bool:
        """Whether a problem has ended since its news was decided, which must then be decided anew.

        Its run is read later, so the words would be of a run that no longer has the problem.
        """
        if not (isinstance(notice, NewsNotice) and (lead := notice.news.lead).is_open):
            return False
        still_open = await problems.about(self._store.read, lead.subject)
        return all(each.id != lead.id for each in still_open)

    async def note_doubt(self, tx: Writer, notice: StoredNotice, in_doubt: bool) -> None:
        if isinstance(notice, NewsNotice):
            told = (replace(t, in_doubt=in_doubt or t.in_doubt) for _, t in notice.news.rows)
            await problems.note_told(tx, told)
        elif self._channel == FRONT:
            await outbox.set_doubt(tx, notice, in_doubt or notice.in_doubt)
        else:
            await deliveries.set_doubt(tx, notice, self._channel, in_doubt or notice.in_doubt)

    async def note_sent(
        self, tx: Writer, notice: StoredNotice, chat: int | None, message_id: int | None
    ) -> None:
        if isinstance(notice, NewsNotice):
            await problems.note_told(tx, notice.news.records(chat, message_id))
        elif self._channel == FRONT:
            await outbox.mark_sent(tx, notice, chat, message_id)
        else:
            await deliveries.settle(tx, notice, self._channel, "sent")

    def mark_the_runs(self, notice: StoredNotice) -> None:
        """Note in the failed runs' folders that they were told, in case the database is lost."""
        failed = [notice.run] if notice.kind == RunFailed.kind else []
        for problem in notice.news.problems if isinstance(notice, NewsNotice) else ():
            failed += [problem.raised_by, problem.run] if problem.failed_runs else []
        for number in {*failed} if self._channel == FRONT else ():
            if number:
                RunFolder.of(self._store.folder, number).mark_told()

    async def drop(self, tx: Writer, notice: StoredNotice) -> None:
        if isinstance(notice, NewsNotice):
            await problems.note_told(tx, replace(notice.news, says="nothing").records(None, None))
        elif self._channel == FRONT:
            await outbox.mark_sent(tx, notice, notice.sent_chat, notice.message_id)
        else:
            await deliveries.settle(tx, notice, self._channel, "dropped")

    async def give_way(self, tx: Writer, notice: StoredNotice) -> None:
        """After a refusal, an edit becomes a new message, and an old enough notice is given up."""
        age, is_the_front = clock.now().at - notice.created_at, self._channel == FRONT
        is_spare = not notice.alert if is_the_front else notice.id in self._with_the_front
        if notice.message_id and isinstance(notice, NewsNotice):
            told = (replace(t, message_id=None, said=t.said and "?") for _, t in notice.news.rows)
            await problems.note_told(tx, told)
        elif notice.message_id:
            await outbox.forget_message(tx, notice)
        elif is_spare and age > (GIVE_UP_AFTER if is_the_front else NOTIFIER_GIVES_UP_AFTER):
            await self.drop(tx, notice)


def falls_back_in(settings: Notify, raised_at: float, first_seen: Moment, tick: float) -> float:
    """Seconds from `tick` until a fallback gets an alert. Once seen, only time awake counts."""
    waited_before = max(0, first_seen.at - raised_at)
    left_then = max(settings.after - waited_before, min(settings.after, FIRST_TRY))
    return left_then - (tick - first_seen.tick)


async def heads_an_alert(db: Reader, run: runs.Run) -> bool:
    """Whether the front has had, or is about to have, an alert with this run in its headline."""
    if await outbox.about(db, outbox.subject_of(run.number), RunFailed):
        return True
    subject, _ = await recording.subject_of(db, run)
    rows = (await problems.as_told(db, FRONT, [subject]))[subject]
    for problem, told in rows:
        if problem.kind == "failing" and problem.is_open and problem.raised_by == run.number:
            news = decide(rows, await mutes.read(db), clock.now().at)
            is_told = told.said == "failing" and told.insists == problem.insists
            is_worth_it = any(each.is_worth_an_alert for each, _ in rows)
            return is_worth_it and news is not None and (news.says == "alert" or is_told)
    return False


async def _news(
    db: Reader, channel: str, subjects: list[str], muted: Mutes, now: float
) -> dict[str, News]:
    known = await problems.as_told(db, channel, subjects) if subjects else {}
    return {s: news for s, rows in known.items() if rows and (news := decide(rows, muted, now))}


def _as_a_notice(news: News, muted: Mutes, now: float) -> NewsNotice:
    lead, is_an_edit = news.lead, news.says == "edit"
    edits = news.alert if is_an_edit and news.alert and news.alert.message_id else None
    raised_at = max(news.lead.raised_at, muted.last_end(now, lead.subject))
    return NewsNotice(
        *(lead.subject, OfProblems.kind, raised_at),
        run=lead.run,
        alert=news.says != "all-clear" or news.is_past,
        id=-news.rows[0][1].problem,
        # With the time, or a reminder's buttons would be spent with those of its alert.
        revision=sum(problem.revision for problem, _ in news.rows) + int(raised_at),
        sent_revision=int(is_an_edit),
        in_doubt=news.in_doubt,
        sent_chat=edits.chat if edits else None,
        message_id=edits.message_id if edits else None,
        news=news,
    )


async def _is_muted(
    db: Reader, notice: StoredNotice, muted: Mutes, now: float
) -> tuple[bool, bool]:
    """Whether a notice is muted, and whether it is a run's, which a mute drops, not delays."""
    if notice.chat or notice.message_id or not muted.spans:
        return False, False
    if (wording := wording_of(notice.kind)) is None or wording.despite_mutes:
        return False, False
    run = await runs.by_number(db, notice.run) if notice.run else None
    subject = (await recording.subject_of(db, run))[0] if run else EVERYTHING
    return muted.until(subject, now) is not None, run is not None


async def count_waiting(store: Store, channel: str = FRONT, settings: Notify | None = None) -> int:
    """The messages that a channel has yet to send, without those that a mute holds."""
    return len((await Owed(store, channel).read(settings)).to_send)
