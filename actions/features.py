"""The one table of features. The core names a feature nowhere else.

A feature is `actions/NAME/`, `bot/NAME/`, `store/NAME.py` and its line here. The core finds each of
its parts by the module's name, such as `bot/NAME/commands.py`. CONTRIBUTING.md lists the parts.
"""

from collections.abc import Iterable, Iterator, Set
from importlib import import_module
from types import ModuleType


class Feature:
    """What calls for a feature, so that the core can tell without loading it.

    settings: its keys at the top of the settings.
    kinds: the keys that name its kinds of action.
    table: it is in use while this table of the store has a row.
    front_file: while this is in the state folder, it is in use and stands in Telegram's place.
    fault: while this fault is open, the service starts the feature, so that it can end the fault.
    problems: its kinds of problem. The service sets them aside when it is no longer in use.
    needs: the earlier features that it imports.
    prunes: the tables that it prunes.
    demo: its flag of `runvigil demo`, and that flag's help.
    """

    # No dataclass or NamedTuple: every driver imports this module, and must start quickly.
    def __init__(
        self,
        name: str,
        settings: tuple[str, ...] = (),
        kinds: tuple[str, ...] = (),
        *,
        table: str | None = None,
        front_file: str | None = None,
        fault: str | None = None,
        problems: tuple[str, ...] = (),
        needs: tuple[str, ...] = (),
        prunes: tuple[str, ...] = (),
        demo: tuple[str, str] | None = None,
    ) -> None:
        self.name, self.settings, self.kinds = name, settings, kinds
        self.table, self.front_file, self.fault = table, front_file, fault
        self.problems, self.needs, self.prunes, self.demo = problems, needs, prunes, demo


_TABLE = (
    Feature("openclaw", ("openclaw",), ("relay",)),
    Feature(
        "agents",
        ("agents", "routing", "models"),
        ("tasks", "cycle", "agent"),
        demo=("--cycle", "Show a cycle, with scripted agents."),
    ),
    Feature("ledger", ("work",), table="work", needs=("openclaw",), prunes=("work",)),
    Feature("bridge", needs=("agents", "ledger")),
    Feature(
        "fleet",
        ("fleet",),
        front_file="fleet.json",
        prunes=("claims", "forwarded", "rollouts"),
        fault="the link to the hub",
        demo=("--fleet", "Show a hub and three machines."),
    ),
    Feature("metrics", ("metrics",), fault="the port for metrics"),
    Feature("crontab"),
    Feature("legacy", needs=("ledger",)),
)

FEATURES: dict[str, Feature] = {}
for _feature in _TABLE:
    if FEATURES.keys() >= {*_feature.needs}:
        FEATURES[_feature.name] = _feature


def called_for(keys: Set[str], kinds: Set[str]) -> set[str]:
    """The names of the features that own any of these top-level keys or kinds of action."""
    return {
        each.name
        for each in FEATURES.values()
        if not (keys.isdisjoint(each.settings) and kinds.isdisjoint(each.kinds))
    }


def parts(package: str, part: str, names: Iterable[str] = FEATURES) -> Iterator[ModuleType]:
    """Import `PACKAGE.NAME.PART` for each of these features that has it, one at a time."""
    from importlib.util import find_spec  # Late, for the drivers.

    for name in names:
        if find_spec(f"{package}.{name}") and find_spec(f"{package}.{name}.{part}"):
            yield import_module(f"{package}.{name}.{part}")
