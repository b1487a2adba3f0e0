"""What the judge finds amiss with an open run. A run stores each as `kind:words`."""

from dataclasses import astuple, fields
from typing import Any, Self

from store.codec import Facts
from store.runs import Run


class RunWarning(Facts):
    """Its fields are numbers or text, and only the last may hold a space."""

    def __str__(self) -> str:
        return f"{self.kind}:{' '.join(map(str, astuple(self)))}"

    @classmethod
    def parse(cls, stored: str) -> Self:
        types: list[Any] = [field.type for field in fields(cls)]
        words = stored.split(" ", len(types) - 1)
        return cls(*(convert(word) for convert, word in zip(types, words, strict=True)))


class Quiet(RunWarning, kind="quiet"):
    silence: int
    """Which of the run's silences this is."""
    cpu: str


class NearDeadline(RunWarning, kind="deadline"):
    allowed: int


class Slow(RunWarning, kind="slow"):
    after: int


class OutputLost(RunWarning, kind="output_lost"):
    why: str


def warnings_of(run: Run) -> list[RunWarning]:
    known = {warning.kind: warning for warning in RunWarning.__subclasses__()}
    stored = (warning.partition(":") for warning in run.warnings)
    return [known[kind].parse(words) for kind, _, words in stored if kind in known]
