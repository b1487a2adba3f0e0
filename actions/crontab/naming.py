"""Names a line's action after its program. The name goes to the chat, so no argument is used."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import count, pairwise

from actions.base import masking
from actions.base.fingerprint import fingerprints
from actions.crontab import programs, shell
from actions.crontab.reading import CrontabEntry

_SUFFIX = re.compile(r"\.(sh|bash|zsh|py|php|pl|rb|[cm]?js|jar|R)$")
_A_NAME = re.compile(r"[^\W\d][\w.+ -]{0,59}|\d[\w.+ -]{0,58}[^\W\d]")
_LONGEST = 34
"""Of a name's stem, which leaves room for a number."""

_JOB, _CHORE, _REMARK, _PREPARATION = range(4)
"""How likely a command is the point of its line, the likeliest first."""
_CHORES = {
    *("curl", "wget", "mail", "mailx", "sendmail", "mkdir", "touch", "rm", "cp", "mv", "chmod"),
    *("chown", "gzip", "bzip2", "xz", "zstd", "jq", "awk", "sed", "sort", "head", "tail", "xargs"),
}
_REMARKS = {*programs.LOOK, "printf", "logger", "tee", "ts", "ping", "yes", "true"}
_SHELL_WORDS = {*programs.PREPARE, "exit", "wait", "trap", "eval", "false", ":"}


class Names:
    """Gives out names of actions that are not yet taken."""

    def __init__(self, taken: Collection[str]) -> None:
        self._taken = {*map(_normalised, taken)}
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(1))

    def take_for(self, entry: CrontabEntry) -> str:
        """The number has no dash before it, since `backup-2` is the id of a run."""
        stem = _stem(entry)
        joint = "_" if stem[-1].isdigit() else ""
        names = (f"{stem}{joint}{n}" if n > 1 else stem for n in self._numbers[stem])
        name = next(name for name in names if _normalised(name) not in self._taken)
        self._taken.add(_normalised(name))
        return name


def job_of(line: str) -> str:
    """The program or script that a line is there to run, as written. Empty if that is unknown."""
    return min(_candidates(line), key=lambda each: each[0], default=(_JOB, ""))[1]


def _candidates(line: str) -> Iterator[tuple[int, str]]:
    for words, following in pairwise([*shell.commands(shell.read(line)), []]):
        if (target := programs.target_of(words)) is None:
            continue
        word, *arguments = words[target.position :]
        name = programs.system_name_of(word)
        operand = next((each for each in arguments if not each.startswith("-")), "")
        has_a_script = _SUFFIX.search(programs.name_of(operand))
        if target.is_a_line:
            yield from _candidates(shell.unquoted(word))
        elif programs.highest_for_no(words) or programs.highest_for_no([word, *arguments]):
            yield _REMARK if name == "grep" else _PREPARATION, word
        elif programs.only_looks(words) and programs.highest_for_no(following):
            yield _REMARK, word
        elif name in (".", "source") and has_a_script:
            yield _REMARK, operand
        elif name in _SHELL_WORDS:
            yield _PREPARATION, word
        elif name.startswith("$") and has_a_script:
            yield _JOB, operand  # As in `$PYTHON report.py`.
        elif name in _REMARKS or target.is_given_code:
            yield _REMARK, word
        else:
            yield _CHORE if name in _CHORES else _JOB, word


def _normalised(name: str) -> str:
    return name.lower().replace("_", "-")


def _stem(entry: CrontabEntry) -> str:
    job = job_of(entry.command)
    program = unicodedata.normalize("NFC", programs.name_of(job))
    secrets = fingerprints(masking.secret_values(entry.variables))
    if "://" in job or not _A_NAME.fullmatch(program) or masking.mask(program, secrets) != program:
        return "job"
    plain = unicodedata.normalize("NFKD", _SUFFIX.sub("", program)).encode("ascii", "ignore")
    stem = re.sub(r"[^\w-]+", "-", plain.decode()).strip("-_")
    return (stem if stem[:1].isalpha() else f"job-{stem}")[:_LONGEST].rstrip("-_")
