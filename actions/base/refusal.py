"""A request that cannot be met as it stands. Nothing has been started or changed."""


class Refusal(Exception):
    """The value stays apart from our own words, so that chat can show it as inert text."""

    def __init__(self, cause: str, remedy: str, value: str | None = None) -> None:
        self.cause, self.remedy, self.value = cause, remedy, value
        named = "" if value is None else f": {value[:200]!r}"
        super().__init__(f"{cause}{named}. {remedy}")
