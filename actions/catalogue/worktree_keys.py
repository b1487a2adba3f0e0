"""The keys of an action that can work on a branch of its own, in a worktree of its own."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePath
from typing import Annotated, Self

from pydantic import AfterValidator, Field

from actions.base.copied_secrets import values_in
from actions.base.durations import MINUTE
from actions.base.values import Duration, Text
from actions.catalogue.action import Action, Argv, Declarations, fill

_KEYS = {"setup", "setup_timeout", "copy", "base"}


@contextmanager
def with_a_key_named_copy() -> Iterator[None]:
    """pydantic has a deprecated method of that name, which we never call."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", 'Field name "copy"')
        yield


def _from_cwd(pattern: str) -> str:
    if not pattern or PurePath(pattern).is_absolute() or pattern.startswith("~/"):
        raise ValueError('write a path from cwd, such as ".env"')
    return pattern


with with_a_key_named_copy():

    class WorktreeKeys(Action):
        setup: Argv | None = None
        setup_timeout: Duration = 15 * MINUTE
        copy: list[Annotated[Text, AfterValidator(_from_cwd)]] = Field(default_factory=list)  # type: ignore[assignment]
        base: Annotated[Text, Field(min_length=1)] | None = None

        @property
        def has_a_worktree(self) -> bool:
            return True

        def read_secrets(self) -> list[str]:
            return values_in(self.cwd, self.copy)

        def check(self, name: str, declared: Declarations) -> None:
            super().check(name, declared)
            idle = (self.model_fields_set & _KEYS) - declared.defaults.model_fields_set
            if idle and not self.has_a_worktree:
                remedy = "add worktree = true, or remove it"
                raise ValueError(f"actions.{name}.{min(idle)} is only for a worktree: {remedy}")

        def with_choices(self, chosen: Mapping[str, str]) -> Self:
            filled = {
                "setup": self.setup and [fill(word, chosen) for word in self.setup],
                "copy": [fill(pattern, chosen) for pattern in self.copy],
                "base": self.base and fill(self.base, chosen),
            }
            return super().with_choices(chosen).model_copy(update=filled)
