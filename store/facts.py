"""Records that are stored as a kind and a JSON object, such as notices."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Protocol, Self, dataclass_transform

from store import codec


class WithFacts(Protocol):
    @property
    def facts(self) -> dict[str, Any]: ...


@dataclass_transform(frozen_default=True)
@dataclass(frozen=True)
class Facts:
    """A subclass is a frozen dataclass. Its kind and fields are stored, so never rename them."""

    kind: ClassVar[str]
    _is_unwrapped: ClassVar[bool]

    def __init_subclass__(cls, kind: str = "", unwrapped: bool = False) -> None:
        """With `unwrapped`, its only field is a mapping, which is stored as the whole object."""
        cls.kind, cls._is_unwrapped = kind, unwrapped
        dataclass(frozen=True)(cls)

    def as_json(self) -> dict[str, Any]:
        given: dict[str, Any] = codec.dump(self, defaults=False)
        return given.popitem()[1] if self._is_unwrapped else given

    @classmethod
    def read(cls, row: WithFacts) -> Self:
        return codec.load(cls, {fields(cls)[0].name: row.facts} if cls._is_unwrapped else row.facts)
