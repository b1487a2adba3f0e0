"""A transient systemd scope for one run. Its properties hold no command and no environment.

runvigil-backup-41-PID.scope/
    keeper/   the keeper, which lives to tell what became of the rest
    work/     all that it starts. The memory limit is here, and here systemd-oomd strikes
"""

import os
import signal
import time
from collections.abc import Callable, Iterable

from actions.keeper import systemd

STOPPING = signal.SIGURG
"""The signal that systemd sends to every process of a scope that it stops.

Only the keeper acts on it. So a shutdown goes like a cancel: the driver is stopped first, and the
worker gets its own signal once.
"""

NO_ANSWER = "no answer"
REFUSED = "refused"
NO_CONTROLLER = "no memory controller"

_CGROUPS = "/sys/fs/cgroup"
_NEVER = float("inf")
_PATIENCE, _PATIENCE_FOR_A_LIMIT = 0.25, 1.0
_FIRST_LOOK, _SLOWEST_LOOK = 0.001, 2.0
_MOST_SWEEPS = 30
_STOPS_BEFORE = ["dbus.service", "network-online.target", "systemd-user-sessions.service"]


class UnitScope:
    """A run's scope. Where systemd gives none, every method does nothing."""

    def __init__(self, run_id: str, memory_limit: int | None = None) -> None:
        self._run_id = run_id
        self._unit = f"runvigil-{run_id}-{os.getpid()}.scope"
        self._memory_limit = memory_limit
        self._folder: str | None = None
        """The scope's cgroup, once it has `keeper/` and `work/`. That takes cgroup v2."""
        self._caller: int | None = None
        self._sweeps = 0
        self.is_entered = False
        self.obstacle: str | None = None
        self.look_at = _NEVER
        """If systemd has not answered yet: when to check again."""

    def enter(self, stop_within: float, nice: int | None, patience: float | None = None) -> None:
        """Ask systemd for the scope.

        If it is slow, the run starts outside and `look` moves it in.
        """
        try:
            self._manager = systemd.ManagerBus()
            self._outside, self._asked_at = systemd.cgroup_of("self"), time.monotonic()
            self._caller = self._ask(stop_within, nice)
        except systemd.NoManager as unreachable:
            self.obstacle = str(unreachable)
            return
        patience = patience or (_PATIENCE_FOR_A_LIMIT if self._memory_limit else _PATIENCE)
        while not self._has_arrived():
            if self._caller and (ended := os.waitpid(self._caller, os.WNOHANG))[0]:
                self._caller = None
                if ended[1]:
                    self.obstacle = REFUSED
                    return
            if time.monotonic() > self._asked_at + patience:
                self.obstacle, self.look_at = NO_ANSWER, time.monotonic()
                return
            time.sleep(self._until_the_next_look())

    def before_a_start(self) -> None:
        """Move the keeper into `work/`, since a child starts in its parent's cgroup."""
        self._write("work/cgroup.procs", os.getpid())

    def after_a_start(self) -> None:
        """Move the keeper back out, and only then set the memory limit, which must never hit it."""
        if not self._write("keeper/cgroup.procs", os.getpid()):
            return
        self.obstacle = None if self._write("cgroup.subtree_control", "+memory") else NO_CONTROLLER
        if self._memory_limit:
            self._write("work/memory.swap.max", 0)
            # Or a pipe could lose its first program, and the shell still exit 0.
            self._write("work/memory.oom.group", 1)
            self._write("work/memory.max", self._memory_limit)

    def look(self, members: Callable[[], Iterable[int]]) -> None:
        """If systemd has made the scope after all, move in the processes that started meanwhile."""
        self.look_at = time.monotonic() + self._until_the_next_look()
        if not (self.is_entered or self._has_arrived()):
            return
        self._sweeps += 1
        # The keeper goes first: no controller can be enabled while a process is at the top.
        had_strays = self._write("keeper/cgroup.procs", os.getpid()) and self._sweep(members())
        self.after_a_start()
        if not (had_strays or self.obstacle) or self._sweeps == _MOST_SWEEPS:
            self.look_at = _NEVER

    def stop_asking(self) -> None:
        try:
            if self._caller and not os.waitpid(self._caller, os.WNOHANG)[0]:
                os.kill(self._caller, signal.SIGKILL)
        except ChildProcessError:
            pass  # It has had its answer.
        self._caller = None

    def ran_out_of_memory(self) -> bool:
        """Whether the kernel or systemd-oomd has killed any of the work."""
        if self._folder is None:
            return False
        try:
            if "user.oomd_ooms" in os.listxattr(f"{self._folder}/work"):
                return True
            with open(f"{self._folder}/work/memory.events") as events:
                return dict(map(str.split, events)).get("oom_kill", "0") != "0"
        except OSError:
            return False

    def _ask(self, stop_within: float, nice: int | None) -> int:
        properties: list[list[object]] = [
            ["Description", "s", f"runvigil run {self._run_id}"],
            ["PIDs", "au", 1, os.getpid()],
            ["DelegateControllers", "as", 1, "memory"],
            ["CollectMode", "s", "inactive-or-failed"],
            ["KillSignal", "i", int(STOPPING)],
            ["TimeoutStopUSec", "t", round(stop_within * 1e6)],
        ]
        if self._manager.is_the_systems:  # A user manager as a whole is ordered so.
            properties.append(["After", "as", len(_STOPS_BEFORE), *_STOPS_BEFORE])
        if nice:  # Between cgroups only their weights count. This is the kernel's own scale.
            properties.append(["CPUWeight", "t", round(100 / 1.25**nice)])
        words = [word for each in properties for word in each]
        arguments = [self._unit, "fail", len(properties), *words, 0]
        return self._manager.call("StartTransientUnit", "ssa(sv)a(sa(sv))", *arguments)

    def _sweep(self, members: Iterable[int]) -> bool:
        """Move stray members into `work/`. A step stays in its own scope.

        Return whether there were any, since they may have forked outside.
        """
        outside = (self._outside, os.path.dirname(systemd.cgroup_of("self")))
        strays = [pid for pid in members if systemd.cgroup_of(pid) in outside]
        # Only root may move a process out of a login or out of cron, so the manager has to.
        if held := [pid for pid in strays if not self._write("work/cgroup.procs", pid)]:
            arguments = [self._unit, "/work", len(held), *held]
            try:
                self._manager.call("AttachProcessesToUnit", "ssau", *arguments)
            except systemd.NoManager:
                return False
        return bool(strays)

    def _has_arrived(self) -> bool:
        if not (cgroup := systemd.cgroup_of("self")).endswith(f"/{self._unit}"):
            return False
        self.is_entered, self.obstacle = True, None
        try:
            for part in ("keeper", "work"):
                os.mkdir(f"{_CGROUPS}{cgroup}/{part}")
            self._folder = f"{_CGROUPS}{cgroup}"
        except OSError:
            self.obstacle = NO_CONTROLLER
        return True

    def _until_the_next_look(self) -> float:
        return min(max((time.monotonic() - self._asked_at) / 10, _FIRST_LOOK), _SLOWEST_LOOK)

    def _write(self, name: str, value: object) -> bool:
        if self._folder is None:
            return False
        try:
            with open(f"{self._folder}/{name}", "wb", buffering=0) as file:
                file.write(str(value).encode())
        except OSError:
            return False
        return True
