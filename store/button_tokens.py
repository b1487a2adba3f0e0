"""What one-time buttons stand for. The button itself carries only a random key."""

from dataclasses import dataclass

from store.database import Writer


@dataclass(frozen=True, slots=True)
class Offer:
    key: str
    batch: str
    words: list[str]
    approves: str | None
    """On a confirmation, the digest of the action as it was when the question was asked."""
    made_at: float


async def make(tx: Writer, offer: Offer) -> None:
    """A message that is sent again offers nothing new once its first copy has been used."""
    await tx.insert("offers", offer)
    await tx.change(
        "UPDATE offers SET spent_by = (SELECT max(spent_by) FROM offers WHERE batch = ?)"
        " WHERE key = ?",
        *(offer.batch, offer.key),
    )


async def spend(tx: Writer, key: str, request: str) -> Offer | None:
    """Spend the offer and the rest of its batch. The same request may do so again after a crash."""
    offer = await tx.one(
        Offer, "FROM offers WHERE key = ? AND coalesce(spent_by = ?, 1)", key, request
    )
    if offer:
        await tx.change("UPDATE offers SET spent_by = ? WHERE batch = ?", request, offer.batch)
    return offer


async def restore(tx: Writer, request: str, offer: Offer) -> None:
    """Give back what a refused request has spent."""
    await tx.change(
        "UPDATE offers SET spent_by = NULL WHERE batch = ? AND spent_by = ?", offer.batch, request
    )
