"""The errors that several packages share. Every driver imports this, so it imports nothing."""


class GitError(Exception):
    """A git command failed. The text names only the command.

    `said` holds git's own words, which may name paths.
    """

    def __init__(self, command: str, said: str) -> None:
        super().__init__(f"git {command} failed")
        self.said = said

    @property
    def gist(self) -> str:
        """The lines of `said` that tell what went wrong."""
        lines = self.said.splitlines()
        return " ".join([line for line in lines if line.startswith(("fatal:", "error:"))] or lines)

    @property
    def lacks_room(self) -> bool:
        return any(sign in self.said.lower() for sign in ("no space left", "quota", "diskspace"))


class PartlyFailed(Exception):
    """A step of a loop failed for one of its items. The other items must not wait for that one."""

    def __init__(self, error: BaseException, rest: float) -> None:
        super().__init__(repr(error))
        self.error = error
        self.rest = rest
        """Seconds until the step is due again for the other items."""
