"""Loads a kind by its key, and a launch from its spec."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import TypeAdapter

from actions import kinds
from actions.base.values import AS_STORED
from actions.catalogue.launch import Kind, Launch


class _Kinds(Mapping[str, Kind]):
    """Every kind by its key. Each is imported only when it is looked up."""

    def __getitem__(self, key: str) -> Kind:
        kind: Kind = kinds.part(key, "action").KIND
        return kind

    def __contains__(self, key: object) -> bool:
        return key in kinds.PACKAGES

    def __iter__(self) -> Iterator[str]:
        return iter(kinds.PACKAGES)

    def __len__(self) -> int:
        return len(kinds.PACKAGES)


KINDS = _Kinds()


def thaw(frozen: Mapping[str, Any]) -> Launch:
    """Raises ValueError for a torn one. What the kind has no use for is left out."""
    action = frozen.get("action")
    if (key := kinds.named_in(action) if isinstance(action, dict) else None) is None:
        raise ValueError("no kind of action")
    steps = [thaw(step) for step in frozen.get("steps", ())]
    shape: Any = Annotated[KINDS[key].launch, AS_STORED]
    launch: Launch = TypeAdapter(shape).validate_python({**frozen, "steps": steps})
    return launch
