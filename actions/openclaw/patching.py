"""Changes openclaw.json through OpenClaw's own `config` command, with a way back."""

import json
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from actions.base import atomic
from actions.base.refusal import Refusal
from actions.openclaw import program
from actions.openclaw.config import OpenClawConfig
from actions.openclaw.linking import ConfigChange
from actions.openclaw.secrets import masked

_BY_HAND = "Nothing was changed. Fix that, or make the change by hand."


@dataclass(frozen=True, slots=True)
class Applied:
    backups: list[Path]
    needs_restart: bool | None
    """None if OpenClaw did not say."""


def apply(config: OpenClawConfig, changes: Sequence[ConfigChange]) -> Applied:
    """Unless OpenClaw takes the change and then finds it valid, every file is put back."""
    # A write may go through to an included file, so all are kept until it is known which.
    backups = {source.resolve(): _back_up(source) for source in config.sources}
    try:
        said = _config(config, "patch", "--stdin", stdin=json.dumps(_as_patch(changes)))
        _config(config, "validate", "--json")
    except BaseException:
        for file, backup in backups.items():
            if _differ(file, backup):
                atomic.write(file, backup.read_bytes(), like=file)
        raise
    finally:
        for file, backup in backups.items():
            if not _differ(file, backup):
                backup.unlink()
    return Applied([backup for backup in backups.values() if backup.exists()], _needs_restart(said))


def _back_up(file: Path) -> Path:
    """Under a new name each time: only the first backup has the owner's comments."""
    descriptor, name = tempfile.mkstemp(prefix=f"{file.name}.before-link-", dir=file.parent)
    os.close(descriptor)
    atomic.write(Path(name), file.read_bytes())
    return Path(name)


def _differ(file: Path, backup: Path) -> bool:
    return not file.exists() or file.read_bytes() != backup.read_bytes()


def _as_patch(changes: Sequence[ConfigChange]) -> dict[str, Any]:
    patch: dict[str, Any] = {}
    for change in changes:
        *parents, last = change.key.split(".")
        table = patch
        for parent in parents:
            table = table.setdefault(parent, {})
        table[last] = change.new
    return patch


def _config(config: OpenClawConfig, *args: str, stdin: str = "") -> str:
    command = f"`openclaw config {args[0]}`"
    done = program.run(config, "config", *args, remedy=_BY_HAND, stdin=stdin)
    if done.returncode:
        why = " ".join(masked(f"{done.stdout} {done.stderr}", config).split())[-600:]
        raise Refusal(f"{command} failed: {why.rstrip('.') or done.returncode}", _BY_HAND)
    return done.stdout


def _needs_restart(said: str) -> bool | None:
    if "Restart the gateway" in said:
        return True
    return False if "without restarting" in said or "No gateway restart" in said else None
