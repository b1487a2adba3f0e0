"""What is still to be told. A notice holds facts and a destination; delivery words it."""

from dataclasses import dataclass, field
from typing import Any

from store.database import Reader, Writer

PENDING = "sent_revision < revision"


@dataclass(frozen=True, slots=True)
class Notice:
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
    """It tells of a failure: it goes first, and is never given up."""

    id: int | None = None
    revision: int = 1
    sent_revision: int = 0
    in_doubt: bool = False
    """A send has begun and nothing says that it failed, so the message may have arrived."""
    sent_chat: int | None = None
    message_id: int | None = None
    """The message that tells it, which a later revision edits."""


async def post(tx: Writer, notice: Notice) -> bool:
    return await tx.insert("outbox", notice, on_conflict="DO NOTHING")


async def revise(
    tx: Writer,
    subject: str,
    kind: str,
    facts: dict[str, Any] | None = None,
    episode: str | None = None,
) -> int:
    """Have the notices of this subject and kind told again, as edits, and return their number."""
    return await tx.change(
        "UPDATE outbox SET revision = revision + 1, facts = coalesce(?, facts)"
        " WHERE subject = ? AND kind = ? AND episode = coalesce(?, episode)",
        *(facts, subject, kind, episode),
    )


async def about(db: Reader, subject: str, kind: str) -> list[Notice]:
    return await db.all(Notice, "FROM outbox WHERE subject = ? AND kind = ?", subject, kind)


async def pending(db: Reader) -> list[Notice]:
    """New messages before edits, and among those, alerts first."""
    return await db.all(
        Notice,
        f"FROM outbox INDEXED BY outbox_pending WHERE {PENDING}"
        " ORDER BY message_id IS NOT NULL, alert DESC, id",
    )


async def set_doubt(tx: Writer, notice: Notice, in_doubt: bool) -> None:
    await tx.change("UPDATE outbox SET in_doubt = ? WHERE id = ?", in_doubt, notice.id)


async def mark_sent(tx: Writer, notice: Notice, chat: int | None, message_id: int | None) -> None:
    """Mark the revision that was read. One made in the meantime stays pending."""
    await tx.change(
        "UPDATE outbox SET sent_revision = ?, sent_chat = ?, message_id = ?, in_doubt = 0"
        " WHERE id = ?",
        *(notice.revision, chat, message_id, notice.id),
    )


async def forget_message(tx: Writer, notice: Notice) -> None:
    """Its message can no longer be edited, so the pending revision becomes a new one."""
    await tx.change("UPDATE outbox SET message_id = NULL, sent_chat = NULL WHERE id = ?", notice.id)
