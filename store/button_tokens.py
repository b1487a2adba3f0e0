"""What one-time buttons stand for. The button itself carries only a random key."""

from dataclasses import dataclass

from store.database import Reader, Writer


@dataclass(frozen=True, slots=True)
class ButtonToken:
    key: str
    batch: str
    words: list[str]
    approves: str | None
    """On a confirmation, the digest of the action as it was when the question was asked."""
    made_at: float

    @property
    def answers(self) -> bool:
        """Whether the button answers a question.

        A question's answers have their message as their batch. Any other batch also has words in
        it.
        """
        return " " not in self.batch


async def make(tx: Writer, token: ButtonToken) -> None:
    """Store a token. If its batch is spent, as when a message is sent again, so is this token."""
    await tx.insert("offers", token)
    await tx.change(
        "UPDATE offers SET spent_by = (SELECT max(spent_by) FROM offers WHERE batch = ?)"
        " WHERE key = ?",
        *(token.batch, token.key),
    )


async def unspent(db: Reader, key: str) -> ButtonToken | None:
    return await db.one(ButtonToken, "FROM offers WHERE key = ? AND spent_by IS NULL", key)


async def unanswered(db: Reader, subject: str, kind: str, since: float) -> dict[str, float]:
    """When each unanswered, unedited question of this kind was asked, by its notice's episode."""
    rows = await db.rows(
        "SELECT episode, max(made_at) FROM outbox JOIN offers ON batch = id || '.1'"
        " WHERE subject = ? AND kind = ? AND revision = 1 AND created_at > ? AND spent_by IS NULL"
        " GROUP BY episode",
        *(subject, kind, since),
    )
    return dict(rows)


async def spend(tx: Writer, key: str, request: str) -> ButtonToken | None:
    """Spend the token and the rest of its batch. The same request may do so again after a crash."""
    token = await tx.one(
        ButtonToken, "FROM offers WHERE key = ? AND coalesce(spent_by = ?, 1)", key, request
    )
    if token:
        await tx.change("UPDATE offers SET spent_by = ? WHERE batch = ?", request, token.batch)
    return token


async def restore(tx: Writer, request: str, token: ButtonToken) -> None:
    """Make a batch usable again, after the request that spent it was refused."""
    await tx.change(
        "UPDATE offers SET spent_by = NULL WHERE batch = ? AND spent_by = ?", token.batch, request
    )
