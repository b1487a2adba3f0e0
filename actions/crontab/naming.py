"""An action's name for a crontab's line. It goes to the chat, so only a program gives it."""

import os
import re
import shlex
import shutil
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from itertools import count, dropwhile, takewhile

from actions.base import masking
from actions.base.fingerprint import fingerprints
from actions.crontab.reading import CrontabEntry
from actions.health.labels import label_of

_RUNS_ANOTHER = re.compile(
    r"(ba|da|z|k)?sh|(python|php|perl|ruby)[\d.]*|node"
    r"|nice|ionice|flock|timeout|chronic|nohup|env|sudo|run-one|systemd-cat"
)
_SUFFIX = re.compile(r"\.(sh|bash|zsh|py|php|pl|rb|[cm]?js)$")
_A_PATH = re.compile(r"[\w~$./{}][\w~$./{} +-]*")
_LONGEST = 35
"""It leaves room for a number."""
_LONGEST_READ = 2000
"""Of a command. Looking for the program in a far longer one could take minutes."""


def name_for(entry: CrontabEntry, taken: Collection[str]) -> str:
    """The number has no dash before it, since `backup-2` is the id of a run."""
    stem = _stem(entry)
    spoken = {_spoken(name) for name in taken}
    names = (f"{stem}{number if number > 1 else ''}" for number in count(1))
    return next(name for name in names if _spoken(name) not in spoken)


def _spoken(name: str) -> str:
    return name.lower().replace("_", "-")


def _stem(entry: CrontabEntry) -> str:
    program = _program(entry) if len(entry.command) <= _LONGEST_READ else "sh"
    secrets = fingerprints(masking.secret_values(entry.variables))
    if program == "sh" or masking.mask(program, secrets) != program:
        return "job"
    plain = unicodedata.normalize("NFKD", _SUFFIX.sub("", program)).encode("ascii", "ignore")
    stem = re.sub(r"[^\w-]+", "-", plain.decode()).strip("-_")
    return (stem if stem[:1].isalpha() else f"job-{stem}")[:_LONGEST].rstrip("-_")


def _program(entry: CrontabEntry) -> str:
    """The script, where the first program is only there to run it."""
    program = label_of(["sh", "-c", entry.command])
    if program == "sh":  # The whole is unclear, and its first word may not be.
        program = label_of(["sh", "-c", entry.command.split()[0]])
    with suppress(ValueError):
        words = dropwhile(lambda w: os.path.basename(w) != program, shlex.split(entry.command))
        for word in takewhile(lambda word: not re.search("[<>|&#]", word), words):
            if _RUNS_ANOTHER.fullmatch(program) and _is_a_program(word, entry):
                program = os.path.basename(word)
    return program


def _is_a_program(word: str, entry: CrontabEntry) -> bool:
    if not _A_PATH.fullmatch(word) or " -" in word:
        return False
    is_known = os.path.basename(os.path.dirname(word)) in ("bin", "sbin") or _SUFFIX.search(word)
    return bool(is_known or shutil.which(word, path=entry.variables["PATH"]))
