"""The one way to turn a record into stored JSON and back.

A record is a dataclass or a pydantic model. Its fields may hold other records, enums, paths,
sequences and mappings. Their names are stored, so renaming one takes a migration.

pydantic checks what is read, but the JSON itself is the standard library's: pydantic's refuses
a lone surrogate, and a command's argument need not be valid Unicode.
"""

import json
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from typing import Any, ClassVar, Protocol, Self, TypeVar, cast, dataclass_transform

Record = TypeVar("Record")


class Extensible:
    """A base for a dataclass whose field `extra`, a dict, keeps the keys that it does not declare.

    They are stored beside its other fields, in the same object.
    """

    __slots__ = ()

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        declared = {each.name for each in fields(source)}

        def gather(stored: object) -> object:
            if not isinstance(stored, dict):
                return stored
            return stored | {"extra": {key: stored[key] for key in stored if key not in declared}}

        return core_schema.no_info_before_validator_function(gather, handler(source))


def dumps(value: Any, *, defaults: bool = True) -> str:
    """Encode a record, or any value that holds records, as JSON text.

    With `defaults=False`, a dataclass's own fields are left out where they have their default.
    """
    return json.dumps(value if defaults else _fields_of(value, defaults=False), default=_plain)


def dump(value: object, *, defaults: bool = True) -> Any:
    """Like `dumps`, but return dicts and lists."""
    return json.loads(dumps(value, defaults=defaults))


def load(shape: type[Record], stored: object) -> Record:
    """Build a record from dicts and lists. Unknown keys are ignored. Raises ValueError."""
    record: Record = _adapter(cast(type, shape)).validate_python(stored)
    return record


def loads(shape: type[Record], text: str | bytes) -> Record:
    """Like `load`, but from JSON text."""
    return load(shape, json.loads(text))


def _plain(part: object) -> object:
    if is_dataclass(part):
        return _fields_of(part, defaults=True)
    if isinstance(part, bytes):
        raise TypeError("bytes cannot be stored as JSON")
    return vars(part) if hasattr(part, "model_dump") else str(part)


def _fields_of(record: Any, *, defaults: bool) -> dict[str, Any]:
    values = {
        each.name: getattr(record, each.name)
        for each in fields(record)
        if defaults or getattr(record, each.name) != each.default
    }
    extra = values.pop("extra") if isinstance(record, Extensible) else {}
    return values | extra


@cache
def _adapter(shape: type) -> Any:
    from pydantic import TypeAdapter  # Late: it is slow to import, and many processes only write.

    return TypeAdapter(shape)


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
        given: dict[str, Any] = dump(self, defaults=False)
        return given.popitem()[1] if self._is_unwrapped else given

    @classmethod
    def read(cls, row: WithFacts) -> Self:
        return load(cls, {fields(cls)[0].name: row.facts} if cls._is_unwrapped else row.facts)
