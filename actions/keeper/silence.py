"""Notices when a worker's output stops, and whether its processes still work."""

from actions.keeper.tree import Tree

_NEVER = float("inf")


class Silence:
    def __init__(self, quiet_after: float | None, tree: Tree, now: float) -> None:
        self._quiet_after = quiet_after or _NEVER
        self._tree = tree
        self._since = now
        self._halfway: dict[int, float] | None = None
        self.count = 0
        self.state: str | None = None
        """While the worker is quiet: "busy" if it used CPU in the second half, else "idle"."""

    @property
    def look_at(self) -> float:
        if self.state:
            return _NEVER
        return self._since + self._quiet_after / (2 if self._halfway is None else 1)

    def look(self) -> None:
        cpu = self._tree.members()
        if self._halfway is None:
            self._halfway = cpu
            return
        worked = any(used > self._halfway.get(pid, 0) for pid, used in cpu.items())
        self.state = "busy" if worked else "idle"
        self.count += 1

    def end(self, now: float) -> None:
        self._since, self._halfway, self.state = now, None, None
