"""Keeps one nats-server running, with the settings that the roster asks for."""

import asyncio
import json
import os
import re
import shutil
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from actions.base import atomic, owner_paths
from actions.base.masking import without_folders
from actions.base.refusal import Refusal
from bot.fleet.settings import Fleet

FOLDER = "fleet"

_ANSWERS_WITHIN = 30.0
_GOGC = "30"
"""Per cent. With Go's 100, reloading a thousand accounts nearly doubles the server's memory."""
_READY, _RELOADED, _NOT_RELOADED = "Server is ready", "Reloaded server conf", "Failed to reload"
# However we end, the pipe closes, and the server goes too and leaves its port to the next one.
_UNTIL_STDIN_CLOSES = 'exec 3<&0; (read _ <&3; kill -9 0) >&- 2>&- & exec "$@" </dev/null'


class ServerError(Refusal):
    pass


async def find(settings: Fleet) -> str:
    path = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin"  # Debian's, and on no user's PATH.
    if program := await owner_paths.with_timeout(shutil.which, settings.server, os.X_OK, path):
        return program
    remedy = "Install it (on Debian: apt install nats-server), or give its path as fleet.server."
    raise ServerError(f"The fleet's server, {Path(settings.server).name}, is missing", remedy)


class Server:
    def __init__(self, state_dir: Path, on_exit: Callable[[], None]) -> None:
        self._folder = state_dir / FOLDER
        self._on_exit = on_exit
        self._process: asyncio.subprocess.Process | None = None
        self._started_as: object = None
        self._accounts: object = None

    async def keep(self, settings: Fleet, pair: tuple[str, str], accounts: dict[str, Any]) -> None:
        is_running = self._process is not None and self._process.returncode is None
        if not is_running or self._started_as != (settings.listen, settings.server):
            await self.stop()
            program = await find(settings)
            await asyncio.to_thread(self._write, settings, pair, accounts)
            await self._start(program, settings)
        elif accounts != self._accounts:
            await asyncio.to_thread(self._write, settings, pair, accounts)
            for _ in range(2):  # A new account's imports work only after the second time.
                await self._reload()
        self._accounts = accounts

    async def stop(self) -> None:
        """Kill the server, which holds nothing that could be lost."""
        if process := self._process:
            self._process = None
            assert process.stdin is not None
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.stdin.close()
            await process.wait()

    def _write(self, settings: Fleet, pair: tuple[str, str], accounts: dict[str, Any]) -> None:
        """JSON is valid for the server. Its paths are relative, since the folder may be moved."""
        tls = {"cert_file": "certificate.pem", "key_file": "key.pem"}
        content = {
            "host": settings.listen.host,
            "port": settings.listen.port,
            "tls": tls | {"timeout": 10},
            "authorization": {"timeout": 10},
            "ping_interval": "30s",
            "max_pending": 1 << 23,
            "accounts": accounts,
        }
        self._folder.mkdir(mode=0o700, exist_ok=True)
        for name, pem in zip(tls.values(), pair, strict=True):
            atomic.write(self._folder / name, pem.encode())
        atomic.write(self._folder / "server.conf", json.dumps(content).encode())

    async def _start(self, program: str, settings: Fleet) -> None:
        command = os.path.abspath(program), "-c", "server.conf"
        self._process = await asyncio.create_subprocess_exec(
            *("/bin/sh", "-c", _UNTIL_STDIN_CLOSES, "sh", *command),
            cwd=self._folder,
            env={"PATH": os.environ.get("PATH", os.defpath), "GOGC": _GOGC},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
        assert self._process.stderr is not None
        self._statuses: asyncio.Queue[str] = asyncio.Queue()
        self._reading = asyncio.create_task(self._read(self._process.stderr, self._statuses))
        if _READY not in (said := await self._next_status()):
            await self.stop()
            if "address already in use" in said:
                remedy = "Stop what uses it, or choose another port."
                raise ServerError(f"fleet.listen, {settings.listen}, is in use", remedy)
            remedy = "Check fleet.listen, and that fleet.server is nats-server 2.9.10 or later."
            raise ServerError(f"The fleet's server did not start ({said})", remedy)
        self._started_as = settings.listen, settings.server

    async def _reload(self) -> None:
        """A failed reload would leave a removed machine connected, so it stops the server."""
        assert self._process is not None
        with suppress(ProcessLookupError):
            self._process.send_signal(signal.SIGHUP)
        if _RELOADED not in (said := await self._next_status()):
            await self.stop()
            cause = f"The fleet's server did not take its new settings ({said})"
            raise ServerError(cause, "It is started again.")

    async def _next_status(self) -> str:
        with suppress(TimeoutError):
            async with asyncio.timeout(_ANSWERS_WITHIN):
                return await self._statuses.get()
        return "it hangs"

    async def _read(self, log: asyncio.StreamReader, statuses: asyncio.Queue[str]) -> None:
        said = "it said nothing"
        with suppress(ValueError):  # A line that is too long.
            async for line in log:
                text = re.sub(r"^\[\d+\].*?\[\w{3}\] ", "", line.decode(errors="replace").strip())
                said = without_folders(text)[:120] or said
                if text.startswith((_READY, _RELOADED, _NOT_RELOADED)):
                    statuses.put_nowait(said)
        statuses.put_nowait(said)
        self._on_exit()
