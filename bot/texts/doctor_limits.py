"""What `doctor` says of a `memory_limit` or a `nice`."""

from actions.base.listing import first_few
from actions.catalogue.checks import Diagnosis
from actions.keeper import scope, systemd

MEMORY_LIMITS_HOLD = Diagnosis("ok", "memory_limit is enforced, in a systemd scope for each run")

_NAMED = 3
_SEE_THE_MANAGER = "See: systemctl --user status, or as root: systemctl status"
_OBSTACLES = {
    systemd.NO_SYSTEMD: (
        "systemd does not run this machine",
        "Remove the key, or limit the program with an option of its own.",
    ),
    systemd.NO_LINGERING: (
        "your systemd does not outlast a logout, so runs from a terminal or cron stay out of it",
        "Run: loginctl enable-linger",
    ),
    systemd.NO_BUS: (
        "systemd cannot be reached over D-Bus",
        "Install D-Bus with its user session (on Debian: dbus-user-session), and reboot.",
    ),
    scope.NO_ANSWER: ("systemd does not answer", _SEE_THE_MANAGER),
    scope.REFUSED: ("systemd refused a scope", _SEE_THE_MANAGER),
    scope.NO_CONTROLLER: (
        "cgroup v2's memory controller is not available",
        "Boot with: systemd.unified_cgroup_hierarchy=1 cgroup_enable=memory",
    ),
}


def no_memory_limit(names: list[str], obstacle: str) -> Diagnosis:
    why, remedy = _OBSTACLES[obstacle]
    text = f"{first_few(names, _NAMED)}: memory_limit cannot be enforced: {why}"
    return Diagnosis("warning", text, remedy)


def no_priority(names: list[str], nice: int) -> Diagnosis:
    text = (
        f"{first_few(names, _NAMED)}: nice = {nice} cannot be enforced: it would raise the priority"
    )
    return Diagnosis("warning", text, "Only root may do that. Write a higher number.")
