"""The messages still to be sent. A notice holds facts and a destination; delivery words it.

Its row says what Telegram has made of it. `deliveries` says so for each other channel.
"""

from dataclasses import dataclass, field
from typing import Any

from store.codec import Facts
from store.database import THESE, Reader, Writer

PENDING = "sent_revision < revision"
UNDELIVERED = (
    f"({PENDING} OR EXISTS"
    " (SELECT 1 FROM deliveries WHERE notice = outbox.id AND deliveries.state = 'waiting'))"
)


@dataclass(frozen=True, slots=True)
class StoredNotice:
    subject: str
    kind: str
    created_at: float
    episode: str = ""
    """There is one notice for each subject, kind and episode."""
    facts: dict[str, Any] = field(default_factory=dict)
    run: int | None = None
    chat: int | None = None
    """None means the alert chat, whichever that is at the time of sending."""
    topic: int | None = None
    reply_to: int | None = None
    alert: bool = False
    """An alert tells of a failure. It goes first and to every channel, and is never given up."""

    id: int | None = None
    revision: int = 1
    sent_revision: int = 0
    in_doubt: bool = False
    """A send has begun and nothing says that it failed, so the message may have arrived."""
    sent_chat: int | None = None
    message_id: int | None = None
    """The message that has told the notice, which a later revision edits."""


class Notice(Facts):
    """Something to tell. Each type has a wording, which delivery finds by the type."""

    def addressed(
        self,
        subject: str,
        at: float,
        episode: str = "",
        *,
        run: int | None = None,
        chat: int | None = None,
        topic: int | None = None,
        reply_to: int | None = None,
        alert: bool = False,
    ) -> StoredNotice:
        facts = self.as_json()
        return StoredNotice(
            subject, self.kind, at, episode, facts, run, chat, topic, reply_to, alert
        )


def subject_of(run: int) -> str:
    return f"run:{run}"


async def post(tx: Writer, notice: StoredNotice) -> int | None:
    """Add a notice and return its id, or None if there is such a notice already."""
    if not await tx.insert("outbox", notice, on_conflict="DO NOTHING"):
        return None
    notice_id = int(await tx.value("SELECT last_insert_rowid()"))
    await tx.change(
        "INSERT INTO deliveries (notice, channel) SELECT id, name FROM outbox, channels"
        f" WHERE id = ? AND alert AND {PENDING}",
        notice_id,
    )
    return notice_id


async def by_id(db: Reader, notice_id: int | None) -> StoredNotice | None:
    return await db.one(StoredNotice, "FROM outbox WHERE id = ?", notice_id)


async def revise(
    tx: Writer, subject: str, notice: Notice | type[Notice], episode: str | None = None
) -> int:
    """Have notices sent again as edits, and count them. An instance also replaces their facts."""
    facts = notice.as_json() if isinstance(notice, Notice) else None
    return await tx.change(
        "UPDATE outbox SET revision = revision + 1, facts = coalesce(?, facts)"
        " WHERE subject = ? AND kind = ? AND episode = coalesce(?, episode)",
        *(facts, subject, notice.kind, episode),
    )


async def revise_by_id(tx: Writer, notice_id: int | None, notice: Notice) -> None:
    sql = "UPDATE outbox SET revision = revision + 1, facts = ? WHERE id = ?"
    await tx.change(sql, notice.as_json(), notice_id)


async def pass_on(tx: Writer, notice: type[Notice], run: int, heir: int) -> None:
    """Have such notices tell of another run from now on."""
    await tx.change(
        "UPDATE outbox SET subject = ?, run = ?, revision = revision + 1"
        " WHERE subject = ? AND kind = ?",
        *(subject_of(heir), heir, subject_of(run), notice.kind),
    )


async def about(db: Reader, subject: str, notice: type[Notice]) -> list[StoredNotice]:
    return await db.all(
        StoredNotice, "FROM outbox WHERE subject = ? AND kind = ?", subject, notice.kind
    )


async def editable_replies(db: Reader, subject: str, notice: type[Notice]) -> list[StoredNotice]:
    source = "FROM outbox WHERE subject = ? AND kind = ? AND chat AND message_id"
    return await db.all(StoredNotice, source, subject, notice.kind)


async def of_any_kind(
    db: Reader, subject: str, kinds: list[str], episode: str
) -> StoredNotice | None:
    source = f"FROM outbox WHERE subject = ? AND kind IN {THESE}"
    return await db.one(StoredNotice, f"{source} AND episode = ?", subject, kinds, episode)


async def unsent_about(db: Reader, subject: str) -> list[StoredNotice]:
    source = f"FROM outbox INDEXED BY outbox_pending WHERE {PENDING} AND NOT sent_revision"
    return await db.all(StoredNotice, f"{source} AND subject = ?", subject)


async def pending(db: Reader) -> list[StoredNotice]:
    """New messages before edits, and among those, alerts first."""
    return await db.all(
        StoredNotice,
        f"FROM outbox INDEXED BY outbox_pending WHERE {PENDING}"
        " ORDER BY message_id IS NOT NULL, alert DESC, id",
    )


async def set_doubt(tx: Writer, notice: StoredNotice, in_doubt: bool) -> None:
    await tx.change("UPDATE outbox SET in_doubt = ? WHERE id = ?", in_doubt, notice.id)


async def mark_sent(
    tx: Writer, notice: StoredNotice, chat: int | None, message_id: int | None
) -> None:
    """Mark the revision that was read. One made in the meantime stays pending."""
    await tx.change(
        "UPDATE outbox SET sent_revision = max(sent_revision, ?), sent_chat = ?, message_id = ?,"
        " in_doubt = 0 WHERE id = ?",
        *(notice.revision, chat, message_id, notice.id),
    )


async def forget_message(tx: Writer, notice: StoredNotice) -> None:
    """The message can no longer be edited, so the pending revision will be sent as a new one."""
    await tx.change("UPDATE outbox SET message_id = NULL, sent_chat = NULL WHERE id = ?", notice.id)
