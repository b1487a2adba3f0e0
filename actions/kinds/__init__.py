"""The one table of the kinds of action. A driver imports this, and then only its own kind.

A kind's folder has `action.py` with its `KIND`, and `driver.py` with `drive`.
`drive` is given a `DriverContext` and the launch, unless the driver has its own, lighter `load`.
"""

from collections.abc import Mapping
from importlib import import_module
from types import ModuleType

from actions.features import FEATURES

FOLDERS = {"command": "command", "steps": "pipeline"}

PACKAGES = {
    "command": __name__,
    **{key: f"actions.{each.name}" for each in FEATURES.values() for key in each.kinds},
    "steps": __name__,
}
"""By the key that makes an action one of that kind. Of two such keys, the earlier counts."""


def named_in(keys: Mapping[str, object]) -> str | None:
    return next((key for key in PACKAGES if keys.get(key) is not None), None)


def part(key: str, name: str) -> ModuleType:
    package = PACKAGES[key]
    return import_module(f"{package}.{import_module(package).FOLDERS[key]}.{name}")
