"""The service managers that keep `runvigil serve` up: systemd's user instance, and launchd."""

import json
import os
import plistlib
import shlex
import shutil
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Protocol
from xml.parsers.expat import ExpatError

from actions.base import owner_files, variables
from actions.base.refusal import Refusal

_CARRIED = ("LANG", "TZ", "XDG_STATE_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR")
_PROXIES = ("https_proxy", "http_proxy", "all_proxy", "no_proxy")
_TIMEOUT = 120
UNLOAD_TIMEOUT = 30.0
"""launchd gives a job up to 20 s to end."""
_STILL_UNLOADING = (5, 37)

_UNIT = """\
[Unit]
Description=runvigil: starts allowlisted jobs and reports on them in Telegram
# Never give up: while Telegram is out of reach, the watchdog restarts it again and again.
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={command}
ExecReload=/bin/sh -c 'kill -HUP ${{MAINPID}}'
SyslogIdentifier=runvigil
{environment}

# Runs outlive the bot: stop only the bot itself, and not because a job ran out of memory.
KillMode=process
OOMPolicy=continue
# Or systemd-oomd may pick the bot, whose files a hog is pushing out of memory.
ManagedOOMPreference=avoid

Restart=always
RestartSec=5
WatchdogSec=15min
# The usual SIGABRT would leave the token in a core dump.
WatchdogSignal=SIGTERM

[Install]
WantedBy=default.target
"""


class CallFailed(Refusal):
    def __init__(self, argv: Iterable[str], why: str, status: int | None = None) -> None:
        super().__init__(
            f"{shlex.join(argv)} failed: {why}",
            "Try again from a real login (not su or sudo), or start runvigil serve another way.",
        )
        self.status = status


class Manager(Protocol):
    name: str
    file: Path
    log_command: str

    def definition(self, command: list[str], environment: Mapping[str, str]) -> str: ...

    def installed_environment(self) -> dict[str, str]:
        """Empty if nothing is installed, or nothing that can be read."""

    def start(self) -> None:
        """Take in the installed definition, and start or restart the service by it."""

    def logout_warning(self) -> tuple[str, str] | None:
        """Why the service may not outlive a logout, and the remedy."""

    def denied_folders(self) -> list[Path]:
        """The folders that the owner's terminal may use, and the service may not."""


class Systemd:
    name = "systemd"
    log_command = "journalctl --user -u runvigil"

    def __init__(self) -> None:
        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        self.file = config / "systemd/user/runvigil.service"

    def definition(self, command: list[str], environment: Mapping[str, str]) -> str:
        return _UNIT.format(
            command=" ".join(map(_unit_word, command)),
            environment="\n".join(
                f"Environment={_unit_word(f'{name}={value}')}"
                for name, value in environment.items()
            ),
        )

    def installed_environment(self) -> dict[str, str]:
        found: dict[str, str] = {}
        with suppress(owner_files.UnreadableFile, ValueError):
            for line in owner_files.read_text(self.file).splitlines():
                key, _, value = line.partition("=")
                if key.strip() == "Environment":
                    words = shlex.split(value.replace("%%", "%"))
                    found |= dict(word.split("=", 1) for word in words)
        return found

    def start(self) -> None:
        _call("systemctl", "--user", "daemon-reload")
        _call("systemctl", "--user", "enable", self.file.name)
        _call("systemctl", "--user", "restart", self.file.name)

    def logout_warning(self) -> tuple[str, str] | None:
        answer, remedy = None, "Run: loginctl enable-linger"
        with suppress(Refusal):
            answer = _call("loginctl", "show-user", str(os.getuid()), "--property=Linger")
        if answer == "Linger=yes":
            return None
        if answer == "Linger=no":
            return "the service and its runs will end when you log out", remedy
        return "loginctl cannot tell whether the service outlives a logout", remedy

    def denied_folders(self) -> list[Path]:
        return []


class Launchd:
    name = "launchd"
    log_command = "tail ~/Library/Logs/runvigil.log"

    def __init__(self) -> None:
        self.file = Path.home() / "Library/LaunchAgents/runvigil.plist"

    def definition(self, command: list[str], environment: Mapping[str, str]) -> str:
        agent = {
            "Label": self.file.stem,
            "ProgramArguments": command,
            "EnvironmentVariables": dict(environment),
            "RunAtLoad": True,
            "KeepAlive": True,
            "AbandonProcessGroup": True,
            "ProcessType": "Interactive",  # Any other throttles the bot and every job under it.
            "StandardErrorPath": str(Path.home() / "Library/Logs/runvigil.log"),
        }
        return plistlib.dumps(agent).decode()

    def installed_environment(self) -> dict[str, str]:
        with suppress(OSError, ValueError, ExpatError):
            return dict(plistlib.loads(self.file.read_bytes()).get("EnvironmentVariables", {}))
        return {}

    def start(self) -> None:
        with suppress(Refusal):  # It was not loaded.
            _call("launchctl", "bootout", f"gui/{os.getuid()}", str(self.file))
        # bootout can return before the job is gone, and until then bootstrap fails.
        give_up = time.monotonic() + UNLOAD_TIMEOUT
        while True:
            try:
                _call("launchctl", "bootstrap", f"gui/{os.getuid()}", str(self.file))
                return
            except CallFailed as failure:
                if failure.status not in _STILL_UNLOADING or time.monotonic() > give_up:
                    raise
            time.sleep(0.25)

    def logout_warning(self) -> tuple[str, str]:
        remedy = "Stay logged in, and turn on automatic login so that it starts after a reboot."
        return "a launchd agent runs only while you are logged in", remedy

    def denied_folders(self) -> list[Path]:
        return [Path.home() / name for name in ("Documents", "Desktop", "Downloads")]


def choose(name: str | None = None) -> Manager:
    is_launchd = name == "launchd" if name else sys.platform == "darwin"
    return Launchd() if is_launchd else Systemd()


def own_program() -> list[str]:
    """The command that starts this runvigil, whatever the PATH."""
    script = shutil.which("runvigil", path=sysconfig.get_path("scripts"))
    return [script] if script else [sys.executable, "-P", "-m", "bot"]


def definition_for(manager: Manager, settings_file: Path) -> str:
    """A service gets none of the shell's environment, so what it needs of that is written down."""
    environment = {
        "RUNVIGIL_CONFIG": str(settings_file),
        "PATH": os.environ.get("PATH", os.defpath),
    }
    for name, value in os.environ.items():
        if name in _CARRIED or name.lower() in _PROXIES:
            environment[name] = value
    return manager.definition([*own_program(), "serve"], environment)


def _unit_word(text: str) -> str:
    """A JSON string is also a quoted word to systemd, which reads % as a specifier besides."""
    return json.dumps(text, ensure_ascii=False).replace("%", "%%")


def _call(*argv: str) -> str:
    try:
        done = subprocess.run(
            argv,
            env=variables.without_ours(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_TIMEOUT,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        why = error.strerror if isinstance(error, OSError) else "it did not answer"
        raise CallFailed(argv, str(why)) from None
    if done.returncode:
        why = done.stderr.strip().partition("\n")[0].rstrip(".") or f"exit {done.returncode}"
        raise CallFailed(argv, why, done.returncode)
    return done.stdout.strip()
