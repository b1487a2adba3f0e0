"""What is amiss with an open run. A run stores each as `kind:episode`, and each is told once."""

from dataclasses import astuple, fields
from typing import Any, Self

from store.outbox import Notice
from store.runs import Run


class RunWarning(Notice):
    """Its fields, which are numbers or text, are stored as the words of its episode."""

    @property
    def episode(self) -> str:
        return " ".join(map(str, astuple(self)))

    def __str__(self) -> str:
        return f"{self.kind}:{self.episode}"

    def as_json(self) -> dict[str, Any]:
        return {}

    @classmethod
    def read(cls, row: Any) -> Self:
        return cls.parse(row.episode)

    @classmethod
    def parse(cls, episode: str) -> Self:
        types: list[Any] = [field.type for field in fields(cls)]
        words = episode.split(" ", len(types) - 1)
        return cls(*(convert(word) for convert, word in zip(types, words, strict=True)))


class Quiet(RunWarning, kind="quiet"):
    silence: int
    """Which of the run's silences this is."""
    cpu: str

    @property
    def uses_cpu(self) -> bool:
        return self.cpu == "busy"


class NearDeadline(RunWarning, kind="deadline"):
    allowed: int


class Slow(RunWarning, kind="slow"):
    after: int


class OutputLost(RunWarning, kind="output_lost"):
    why: str


def warnings_of(run: Run) -> list[RunWarning]:
    known = {warning.kind: warning for warning in RunWarning.__subclasses__()}
    stored = (warning.partition(":") for warning in run.warnings)
    return [known[kind].parse(episode) for kind, _, episode in stored if kind in known]
