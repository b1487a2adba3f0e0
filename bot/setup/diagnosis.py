"""What a check has found, and how the terminal shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bot.texts.message import counted

Level = Literal["ok", "warning", "error"]


@dataclass(frozen=True, slots=True)
class Diagnosis:
    level: Level
    text: str
    remedy: str | None = None


def shown(check: str, diagnosis: Diagnosis) -> str:
    label = f"{diagnosis.level:<8} {check.replace('_', ' '):<11} "
    remedy = f"\n{'':{len(label)}}→ {diagnosis.remedy}" if diagnosis.remedy else ""
    text = f" {diagnosis.text}".replace(f" {Path.home()}/", " ~/").lstrip()
    return f"{label}{text}{remedy}"


def summary(levels: Sequence[Level]) -> str:
    found = [counted(n, level) for level in ("error", "warning") if (n := levels.count(level))]
    return f"\n{' and '.join(found)}." if found else "\nAll is well."
