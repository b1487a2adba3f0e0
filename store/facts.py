"""Typed records that are stored as a kind and a JSON object."""

from dataclasses import asdict, dataclass, fields
from functools import cache
from typing import Any, ClassVar, Protocol, Self, cast, dataclass_transform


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
        values = asdict(self)
        given = {f.name: values[f.name] for f in fields(self) if values[f.name] != f.default}
        return given.popitem()[1] if self._is_unwrapped else given

    @classmethod
    def read(cls, row: WithFacts) -> Self:
        """Unknown facts, such as a later release's, are ignored."""
        facts = {fields(cls)[0].name: row.facts} if cls._is_unwrapped else row.facts
        record: Self = _adapter(cast(type, cls)).validate_python(facts)
        return record


@cache
def _adapter(record: type) -> Any:
    from pydantic import TypeAdapter  # Late: most processes only write.

    return TypeAdapter(record)
