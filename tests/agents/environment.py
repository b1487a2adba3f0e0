"""A throwaway home in which the installed agents talk to the fake model and to nothing else."""

import os
import sys
from pathlib import Path

PROGRAMS = Path(__file__).parents[2] / ".agents" / "bin"
API_KEY = "not-a-real-key"
MODEL_NAME = "scripted"
SUBSCRIPTION = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "not-a-real-login"}
"""On top of the environment. Only with such a login does Claude know usage limits that reset."""

CODEX_SETTINGS = """\
model = "{model}"
model_provider = "fake"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
otel.metrics_exporter = "none"
features = {{ apps = false, plugins = false, remote_plugin = false, shell_snapshot = false }}

[model_providers.fake]
name = "Fake model"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "FAKE_MODEL_KEY"
"""

SWITCHES = (
    "DO_NOT_TRACK",
    "NO_COLOR",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
    "OPENCLAW_DISABLE_BONJOUR",
    "OPENCLAW_NO_AUTO_UPDATE",
    "OPENCLAW_NO_RESPAWN",
    "OPENCLAW_OFFLINE",
    "OPENCLAW_SKIP_CHANNELS",
)


def create_environment(folder: Path, model_url: str) -> dict[str, str]:
    home, temp = folder / "home", folder / "tmp"
    temp.mkdir()
    write_codex_settings(home, model_url)
    return dict.fromkeys(SWITCHES, "1") | {
        "HOME": str(home),
        "TMPDIR": str(temp),
        "PATH": f"{PROGRAMS}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "LANG": "C.UTF-8",
        "SHELL": "/bin/bash",
        "FAKE_MODEL_KEY": API_KEY,
        "ANTHROPIC_API_KEY": API_KEY,
        "ANTHROPIC_BASE_URL": model_url,
        "CLAUDE_CODE_TMPDIR": str(temp),
        "OPENCLAW_EXEC_SHELL_SNAPSHOT": "0",
    }


def write_codex_settings(home: Path, model_url: str) -> None:
    file = home / ".codex" / "config.toml"
    file.parent.mkdir(parents=True)
    file.write_text(CODEX_SETTINGS.format(model=MODEL_NAME, url=model_url))
