"""The error for a request that cannot be met."""


class Refusal(Exception):
    """A request was refused, and nothing has been started or changed.

    `value` is the user's own input. It is kept apart so that the chat can show it as inert text.
    """

    def __init__(self, cause: str, remedy: str, value: str | None = None) -> None:
        self.cause, self.remedy, self.value = cause, remedy, value
        named = "" if value is None else f": {value[:200]!r}"
        super().__init__(f"{cause}{named}. {remedy}")


class UnknownName(Refusal):
    """The value names no action, job or run."""


class Expired(Refusal):
    """The time in which the request could be carried out is over."""
