"""Runs OpenClaw's own command line, on the settings that we have read and with none of ours."""

import subprocess

from actions.base import variables
from actions.base.refusal import Refusal
from actions.openclaw.config import OpenClawConfig

TIMEOUT = 120


def run(
    config: OpenClawConfig, *args: str, remedy: str, stdin: str = ""
) -> subprocess.CompletedProcess[str]:
    inherited = variables.without_ours()
    try:
        return subprocess.run(
            ["openclaw", *args],
            input=stdin,
            env=inherited | {"OPENCLAW_CONFIG_PATH": str(config.file), "NO_COLOR": "1"},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT,
        )
    except FileNotFoundError:
        raise Refusal("The program openclaw is not on the PATH", remedy) from None
    except subprocess.TimeoutExpired:
        cause = f"`openclaw {' '.join(args[:2])}` did not end in {TIMEOUT} s"
        raise Refusal(cause, remedy) from None
