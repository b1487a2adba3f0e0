"""Reads the machine's processes: from /proc, or from `ps` where there is none."""

import os

HAS_PROC = os.path.exists(f"/proc/self/task/{os.getpid()}/children")

_MOST_LISTINGS = 10
_TICKS = os.sysconf("SC_CLK_TCK")


class Process:
    __slots__ = ("birth", "cpu", "group", "parent", "pid", "session")

    def __init__(
        self, pid: int, parent: int, group: int, session: int, birth: str, cpu: float
    ) -> None:
        self.pid, self.parent, self.group, self.session = pid, parent, group, session
        self.birth, self.cpu = birth, cpu


def birth(pid: int) -> str | None:
    """A process's start time, which tells it from a later one with the same pid."""
    if not HAS_PROC:
        return _ps(f"-o lstart= -p {pid}").strip() or None
    stat = _stat(pid)
    return stat[19].decode() if stat else None


def living() -> dict[int, Process]:
    if not HAS_PROC:
        return _from_ps()
    seen: dict[int, Process | None] = {}
    for _ in range(_MOST_LISTINGS):
        listed = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        fresh = {pid: _parsed(pid, _stat(pid)) for pid in reversed(listed) if pid not in seen}
        seen |= fresh
        # One that ended as we looked may have left a child that was not yet listed.
        if all(fresh.values()):
            break
    return {pid: process for pid, process in seen.items() if process}


def carrying(marker: dict[str, str]) -> set[int]:
    """The pids whose initial environment has these variables, which must hold no space."""
    wanted = {f"{name}={value}".encode() for name, value in marker.items()}
    if not HAS_PROC:
        lines = (line.encode().split() for line in _ps("axeww -o pid=,command=").splitlines())
        return {int(words[0]) for words in lines if wanted <= set(words)}
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return {pid for pid in pids if wanted <= set(_contents(f"/proc/{pid}/environ").split(b"\0"))}


def own_pages(pid: int) -> int:
    """A process's resident pages that no file backs.

    Shared libraries would be counted many times.
    """
    counts = _contents(f"/proc/{pid}/statm").split()
    return int(counts[1]) - int(counts[2]) if counts else 0


def is_a_keeper(pid: int) -> bool:
    """Whether a process is a keeper, of any installation."""
    if HAS_PROC:
        words = _contents(f"/proc/{pid}/cmdline").replace(b"\0", b" ").decode(errors="replace")
    else:
        words = _ps(f"-ww -o command= -p {pid}")
    return "/actions/keeper/start.py" in words.partition(" -I -S ")[2]


def descendants() -> list[Process]:
    """This process's descendants, parents first.

    It needs /proc, and `adopt_orphans` to miss none.
    """
    found: list[Process] = []
    seen: set[int] = set()
    # Those that end as we look hand their children to us. So we list ours again: once for many
    # that end, and for as long as it takes to be sure that none lives.
    while queue := [pid for pid in _children(os.getpid(), has_threads=True) if pid not in seen]:
        is_the_last_look = bool(found)
        for pid in queue:
            if pid not in seen and (process := _parsed(pid, stat := _stat(pid))):
                found.append(process)
                queue += _children(pid, has_threads=int(stat[17]) > 1)
            seen.add(pid)
        if is_the_last_look:
            break
    return found


def _children(pid: int, has_threads: bool) -> list[int]:
    try:
        threads = os.listdir(f"/proc/{pid}/task") if has_threads else [str(pid)]
    except OSError:
        return []
    listings = (_contents(f"/proc/{pid}/task/{thread}/children") for thread in threads)
    return [int(child) for listing in listings for child in listing.split()]


def _parsed(pid: int, stat: list[bytes]) -> Process | None:
    # A process whose first thread has ended shows as a zombie while its others work on.
    if not stat or (stat[0] in b"ZX" and int(stat[17]) <= 1):
        return None
    cpu = sum(map(int, stat[11:15])) / _TICKS
    return Process(pid, int(stat[1]), int(stat[2]), int(stat[3]), stat[19].decode(), cpu)


def _stat(pid: int) -> list[bytes]:
    """The fields that follow the program's name, which may hold anything."""
    return _contents(f"/proc/{pid}/stat").rpartition(b")")[2].split(maxsplit=20)


def _contents(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""


def _from_ps() -> dict[int, Process]:
    found = {}
    for line in _ps("-A -o pid=,ppid=,pgid=,stat=,time=,lstart=").splitlines():
        pid, parent, group, state, used, born = line.strip().split(maxsplit=5)
        if state.startswith("Z"):
            continue
        try:
            session = os.getsid(int(pid))  # The `ps` of macOS does not tell it.
        except OSError:
            session = -1
        parts = reversed(used.replace("-", ":").split(":"))
        cpu = sum(float(part) * 60**n for n, part in enumerate(parts))
        found[int(pid)] = Process(int(pid), int(parent), int(group), session, born, cpu)
    return found


def _ps(options: str) -> str:
    import subprocess

    command = ["/bin/ps", *options.split()]
    return subprocess.run(command, capture_output=True, errors="replace", env={"TZ": "UTC"}).stdout
