"""Starts a worker, or says why it cannot be started without giving away a path or an argument."""

import errno
import os
import signal

_CATCHABLE = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}


class LaunchError(Exception):
    pass


def spawn(argv: list[str], cwd: str, env: dict[str, str], streams: dict[int, int]) -> int:
    """Start `argv` in a group of its own, with default signal handling and these descriptors."""
    try:
        os.chdir(cwd)
    except OSError as error:
        raise LaunchError(f"cannot enter its folder (cwd): {error.strerror}") from None
    # The program is looked up on the PATH of the process that spawns it.
    os.environ["PATH"] = env.get("PATH", os.defpath)
    try:
        return os.posix_spawnp(
            argv[0],
            argv,
            env,
            file_actions=[(os.POSIX_SPAWN_DUP2, ours, its) for its, ours in streams.items()],
            setpgroup=0,
            setsigmask=(),
            setsigdef=_CATCHABLE,
        )
    except OSError as error:
        raise LaunchError(_explain(error, argv[0])) from None
    except ValueError:
        raise LaunchError("its command or environment is empty or holds a NUL") from None
    finally:
        os.chdir("/")


def take_priority(nice: int) -> bool:
    """Set the nice value of this process, a session leader. Return whether that was allowed."""
    try:
        os.setpriority(os.PRIO_PROCESS, 0, nice)
    except OSError:
        return False
    try:
        # Linux shares the CPU between sessions first, and only then looks at their processes.
        with open("/proc/self/autogroup", "wb", buffering=0) as session:
            session.write(b"%d" % nice)
    except OSError:
        pass  # This kernel has no autogroups.
    return True


def _explain(error: OSError, program: str) -> str:
    name = os.path.basename(program)[:60]
    places = [""] if "/" in program else os.get_exec_path()
    exists = any(os.path.isfile(os.path.join(place, program)) for place in places)
    match error.errno:
        case errno.ENOENT if exists:
            return f"interpreter of {name} not found (check its #! line and its line endings)"
        case errno.ENOENT:
            return f"command not found: {name}"
        case errno.EACCES:
            return f"command not executable: {name} (permission denied)"
        case errno.ENOEXEC:
            return f"command not executable: {name} (it has no #! line)"
    return f"cannot start {name}: {error.strerror}"
