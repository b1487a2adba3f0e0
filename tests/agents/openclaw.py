"""One OpenClaw set-up in a throwaway home: its settings file, command line and gateway."""

import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.request import Request, urlopen

from tests.agents.environment import API_KEY, MODEL_NAME
from tests.agents.turns import Json

PATIENCE_SECONDS = 180
SHUTDOWN_SECONDS = 15

NO_BACKGROUND_WORK = {
    "agents": {"defaults": {"heartbeat": {"every": "0m"}, "skipBootstrap": True}},
    "browser": {"enabled": False},
    "cron": {"enabled": False},
    "discovery": {"mdns": {"mode": "off"}},
    "gateway": {"controlUi": {"enabled": False}},
    "memory": {"search": {"enabled": False}},
    "models": {"catalogRefresh": {"enabled": False}},
    "plugins": {"enabled": False},
    "telemetry": {"enabled": False},
    "update": {"checkOnStart": False},
}


class OpenClaw:
    token = "not-a-real-gateway-token"

    def __init__(self, env: dict[str, str], model_url: str) -> None:
        self.env = env
        self.folder = Path(env["HOME"]) / ".openclaw"
        self.config_file = self.folder / "openclaw.json"
        self.gateway_log = self.folder / "gateway.log"
        self._model_url = model_url
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self._gateway: subprocess.Popen[bytes] | None = None

    def workspace(self, agent: str) -> Path:
        return self.folder / "workspaces" / agent

    def configure(self, agents: Sequence[str] = ("main",), overrides: Json | None = None) -> None:
        """Write openclaw.json anew. `overrides` are merged in, and a None removes its key."""
        for agent in agents:
            self.workspace(agent).mkdir(parents=True, exist_ok=True)
        settings = merged(NO_BACKGROUND_WORK, self._own_settings(agents))
        self.config_file.write_text(json.dumps(merged(settings, overrides or {}), indent=2))

    def run(self, *args: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["openclaw", *args],
            input=stdin,
            env=self.env,
            cwd=self.env["HOME"],
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    def start_gateway(self) -> None:
        assert self._gateway is None, "The gateway is already running."
        with self.gateway_log.open("a") as log:
            self._gateway = subprocess.Popen(
                ["openclaw", "gateway", "run"],
                env=self.env,
                cwd=self.env["HOME"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._wait_until_ready(self._gateway)

    def stop_gateway(self) -> None:
        gateway, self._gateway = self._gateway, None
        if gateway is None:
            return
        gateway.terminate()
        with suppress(subprocess.TimeoutExpired):
            gateway.wait(SHUTDOWN_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(gateway.pid, signal.SIGKILL)
        gateway.wait()

    def invoke(self, tool: str, args: Json, caller: str = "agent:main:main") -> Json:
        """Call one of the gateway's tools and give the `details` of its result."""
        body = json.dumps({"tool": tool, "sessionKey": caller, "args": args}).encode()
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        request = Request(f"{self.url}/tools/invoke", body, headers)
        with urlopen(request, timeout=PATIENCE_SECONDS) as response:
            details: Json = json.load(response)["result"]["details"]
        return details

    def _wait_until_ready(self, gateway: subprocess.Popen[bytes]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while gateway.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), urlopen(f"{self.url}/readyz", timeout=5):
                return
            time.sleep(0.25)
        self.stop_gateway()
        raise RuntimeError(f"The gateway did not start:\n{self.gateway_log.read_text()}")

    def _own_settings(self, agents: Sequence[str]) -> Json:
        provider = {
            "api": "openai-completions",
            "baseUrl": f"{self._model_url}/v1",
            "apiKey": API_KEY,
            "models": [{"id": MODEL_NAME, "name": MODEL_NAME, "contextWindow": 200_000}],
        }
        return {
            "agents": {
                "ownership": "explicit",
                "defaults": {"model": {"primary": f"fake/{MODEL_NAME}"}},
                "entries": {agent: {"workspace": str(self.workspace(agent))} for agent in agents},
            },
            "gateway": {
                "mode": "local",
                "bind": "loopback",
                "port": self._port,
                "auth": {"mode": "token", "token": self.token},
                "tools": {"allow": ["sessions_send"]},
            },
            "logging": {"file": str(self.folder / "openclaw.log")},
            "models": {"mode": "replace", "providers": {"fake": provider}},
        }


def merged(settings: Json, overrides: Json) -> Json:
    result = dict(settings)
    for key, value in overrides.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            result[key] = merged(result.get(key, {}), value)
        else:
            result[key] = value
    return result


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
