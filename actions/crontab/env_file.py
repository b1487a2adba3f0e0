"""The file in which the variables that imported lines share are written once.

`[defaults]` is no place for them: it would give cron's short PATH, and the crontab's secrets, to
every other action and to `exec`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from actions.catalogue.action import Action
from actions.crontab.conversion import MovedLine

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


@dataclass(frozen=True, slots=True)
class EnvFile:
    path: Path
    variables: dict[str, str]

    @property
    def content(self) -> bytes:
        return "".join(f"{name}='{value}'\n" for name, value in self.variables.items()).encode()

    def used_by(self, line: MovedLine) -> MovedLine:
        own = {
            name: value for name, value in line.keys["env"].items() if name not in self.variables
        }
        keys = {key: value for key, value in line.keys.items() if key != "env"}
        return replace(
            line, keys=keys | {"env_file": self.path.name} | ({"env": own} if own else {})
        )


def shared_by(lines: Sequence[MovedLine], folder: Path, defaults: Action) -> EnvFile | None:
    """It takes no other file's place. A variable of `defaults` would override the file's."""
    if len(lines) < 2 or defaults.env_file:
        return None
    variables = {
        name: value
        for name, value in lines[0].keys["env"].items()
        if all(line.keys["env"].get(name) == value for line in lines)
        and name not in defaults.env
        and _needs_no_escape(name, value)
    }
    if not variables:
        return None
    paths = (folder / f"crontab{number if number > 1 else ''}.env" for number in count(1))
    return EnvFile(next(p for p in paths if not (p.exists() or p.is_symlink())), variables)


def _needs_no_escape(name: str, value: str) -> bool:
    return bool(_NAME.fullmatch(name)) and value.isprintable() and not {*"'\\"} & {*value}
