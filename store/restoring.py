"""Clears from a restored database the work that its original may have done already."""

from store import jobs, marks
from store.database import THESE, Reader, Writer
from store.outbox import PENDING
from store.problems import CHANNELS

_LOOKS_UP_ITS_RUN = "('answer', 'extend')"
"""The commands whose buttons act only on a run that is still going."""


async def last_activity(db: Reader) -> float | None:
    """The latest time of which the database knows."""
    times = [
        await db.value("SELECT at FROM events ORDER BY id DESC LIMIT 1"),
        await db.value("SELECT max(at) FROM audit"),
        await marks.get(db, *marks.LAST_GOOD_POLL),
    ]
    return max(filter(None, times), default=None)


async def skip_what_was_due(tx: Writer, boot: str) -> None:
    """Forget all that schedules owe, so that each begins with its next time."""
    for kind in (marks.NEXT, marks.OWED):
        await marks.replace_kind(tx, kind, {})
    await jobs.forget_due_times(tx, but_for=[])
    await marks.put(tx, marks.BOOTED, "*", boot)


async def void_buttons(tx: Writer) -> None:
    await tx.change(
        f"DELETE FROM offers WHERE json_extract(words, '$[0]') NOT IN {_LOOKS_UP_ITS_RUN}"
    )


async def mark_unsent_in_doubt(tx: Writer, going: list[int], told: list[int]) -> None:
    """Mark unsent news as a possible repeat, and drop stale replies and edits.

    `going` are the runs whose messages stay true, and `told` those whose alert is known to be sent.
    """
    is_stale = (
        "sent_revision OR message_id IS NOT NULL OR subject = 'store'"
        f" OR (chat IS NOT NULL AND NOT alert AND kind != 'result') OR (alert AND run IN {THESE})"
    )
    await tx.change(
        f"UPDATE outbox SET sent_revision = revision WHERE {PENDING} AND ({is_stale})"
        f" AND coalesce(run, 0) NOT IN {THESE}",
        *(told, going),
    )
    await tx.change(f"UPDATE outbox SET in_doubt = 1 WHERE {PENDING} AND NOT sent_revision")
    await tx.change("UPDATE deliveries SET in_doubt = 1 WHERE state = 'waiting'")
    await tx.change(
        "INSERT INTO told (problem, channel, in_doubt) SELECT id, every.name, 1 FROM problems,"
        f" {CHANNELS} AS every WHERE NOT (is_quiet OR is_held) AND failures >= alert_after"
        " ON CONFLICT (problem, channel) DO UPDATE SET in_doubt = in_doubt OR EXISTS (SELECT 1"
        " FROM problems WHERE id = problem AND (insists > told.insists"
        " OR ((ended_at IS NOT NULL OR said IS NULL) AND revision > told.revision)))"
    )
