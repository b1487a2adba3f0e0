"""Finds the systemd manager that may hold a run, and calls it with systemd's own programs."""

import os

from actions.keeper import spawning

_PATH = "/usr/bin:/bin:/run/current-system/sw/bin"
_MANAGER = ["org.freedesktop.systemd1", "/org/freedesktop/systemd1"]
_ANSWER_WITHIN = 5

NO_SYSTEMD = "no systemd"
NO_LINGERING = "no lingering"
NO_BUS = "no bus"


class NoManager(Exception):
    """No systemd manager can hold the run. The text is one of the reasons above."""


class ManagerBus:
    """The bus of the system manager for root, and of the user's own manager for anyone else.

    Its path is derived from the user id, since cron's environment does not name it.
    """

    def __init__(self) -> None:
        if not is_in_charge():
            raise NoManager(NO_SYSTEMD)
        self.is_the_systems = (user := os.geteuid()) == 0
        self._runtime = f"/run/user/{user}"
        # A user manager stops at the last logout, and would take along a run that outlives it now.
        if user and f"/user@{user}.service/" not in cgroup_of("self") and not _lingers(user):
            raise NoManager(NO_LINGERING)
        if not os.path.exists(f"{self._runtime}/bus" if user else "/run/dbus/system_bus_socket"):
            raise NoManager(NO_BUS)

    def call(self, method: str, signature: str, *values: object) -> int:
        """Start `busctl` and return its pid. It exits 0 once the manager has agreed.

        It has no real timeout, since the manager drops the request of a caller that has left.
        """
        bus = "--system" if self.is_the_systems else "--user"
        argv = ["busctl", bus, "--timeout=1d", "call", *_MANAGER]
        argv += ["org.freedesktop.systemd1.Manager", method, signature, *map(str, values)]
        env = {"PATH": _PATH, "XDG_RUNTIME_DIR": self._runtime}
        with open(os.devnull, "r+b") as nowhere:
            try:
                return spawning.spawn(argv, "/", env, dict.fromkeys((0, 1, 2), nowhere.fileno()))
            except spawning.LaunchError:
                raise NoManager(NO_BUS) from None


def is_in_charge() -> bool:
    return os.path.isdir("/run/systemd/system")


def is_shutting_down() -> bool:
    if not is_in_charge():
        return False
    import subprocess  # Few runs come to this.

    try:
        state = subprocess.run(
            ["systemctl", "is-system-running"],
            env={"PATH": _PATH},
            capture_output=True,
            timeout=_ANSWER_WITHIN,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False
    return state.strip() == b"stopping"


def cgroup_of(process: int | str) -> str:
    """A process's path in the cgroup hierarchy by which systemd tracks processes."""
    try:
        with open(f"/proc/{process}/cgroup") as file:
            paths = dict(line.rstrip("\n").split(":", 2)[1:] for line in file)
    except OSError:
        return ""
    return paths.get("name=systemd") or paths.get("", "")


def _lingers(user: int) -> bool:
    import pwd

    try:
        return os.path.exists(f"/var/lib/systemd/linger/{pwd.getpwuid(user).pw_name}")
    except KeyError:
        return False
