"""How a loop's step says that one of its many things failed, and that the others must not wait."""


class PartlyFailed(Exception):
    def __init__(self, error: BaseException, rest: float) -> None:
        super().__init__(repr(error))
        self.error = error
        self.rest = rest
        """How long the step could otherwise have rested."""
