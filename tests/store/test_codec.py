"""Records survive the way to stored JSON and back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from store import codec
from store.cause import Cause


@dataclass(frozen=True, slots=True)
class Part(codec.Extensible):
    words: tuple[str, ...]
    size: int = 0
    extra: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Whole:
    parts: Sequence[Part]
    cause: Cause = Cause.EXIT
    folder: Path | None = None


def test_a_nested_record_comes_back_even_if_its_text_is_not_valid_unicode():
    whole = Whole([Part(("tar", "caf\udce9"))], Cause.LOST, Path("/srv"))
    assert codec.loads(Whole, codec.dumps(whole).encode("ascii")) == whole


def test_defaults_are_left_out_on_request():
    assert codec.dump(Whole([])) == {"parts": [], "cause": "exit", "folder": None}
    assert codec.dump(Whole([]), defaults=False) == {"parts": []}


def test_unknown_keys_are_ignored_unless_the_record_is_extensible():
    part = {"words": [], "size": 0, "model": "large"}
    whole = codec.load(Whole, {"parts": [part], "later": 1})
    assert whole == Whole([Part((), extra={"model": "large"})])
    assert codec.dump(whole, defaults=False) == {"parts": [part]}


@pytest.mark.parametrize("torn", ['{"parts": [', "[]", "{}", '{"parts": [{"words": 1}]}'])
def test_a_torn_record_is_a_value_error(torn):
    with pytest.raises(ValueError, match=r"Expecting|validation error"):
        codec.loads(Whole, torn)


def test_bytes_are_refused_and_not_stored_as_their_repr():
    with pytest.raises(TypeError):
        codec.dumps({"content": b"x"})
