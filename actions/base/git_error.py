"""Apart from `git`, so that a driver can catch it without loading `subprocess`."""


class GitError(Exception):
    """Its text names only the command. `said` holds git's own words, which may name paths."""

    def __init__(self, command: str, said: str) -> None:
        super().__init__(f"git {command} failed")
        self.said = said

    @property
    def lacks_room(self) -> bool:
        return any(sign in self.said.lower() for sign in ("no space left", "quota", "diskspace"))
