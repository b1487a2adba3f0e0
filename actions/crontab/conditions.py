"""Which commands of a cron line are tests, and what their answer means for the job behind them.

A guard says whether the job is due. A watchdog's test says whether all is well, and its job mends
what is not. The shell has one syntax for both, so the words have to tell them apart.
"""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from actions.crontab import programs, shell
from actions.crontab.shell import Tokens, text_of

_TO_A_FILE = re.compile(r"[1&]?>[>|]?\s*+(?!&|/dev/null$).*")
_DENIALS = {"!", "\\!", "-z"}
_LOOKS_FOR_A_SERVICE = re.compile(
    r"\b(pgrep|pidof|ps|is-active|mountpoint|findmnt|mount|netstat|ss)\s"
)
_IS_LEFT_TO_ANOTHER = re.compile(r"/run/systemd/system\b|\banacron\b|\.timer\b")
_READS_THE_CALENDAR = re.compile(
    r"""(?<![^\s"(])(\$\(|`)\s*(\S*/)?date\b[^)`%]{0,40}%[-_]?[aAbBdeHjmuUVwW]"""
)
_A_STOP_FILE = re.compile(
    r"""-[ef]\s+(\S*[/._"'-])?"""
    r"((stop|skip|disabled?|paused?|maintenance|hold|off|lock|lockfile)(?![a-z/])|no[-_])",
    re.I,
)
_STARTS = re.compile(r"(re)?start(d|\.sh)?|mount")


def is_a_test(tokens: Tokens) -> bool:
    """Whether the tokens are only tests, one or several, which change nothing."""
    syntax = {token.text for token in tokens if token.kind in ("keyword", "operator")}
    parts = [*_simple_commands(tokens)]
    return (
        syntax <= {"&&", "||", *"|!;(){}"}
        and bool(parts)
        and all(
            programs.only_looks(shell.words(part)) if feeds_a_pipe else _only_tests(part)
            for part, feeds_a_pipe in parts
        )
    )


def highest_for_no(test: Tokens) -> int:
    """The highest exit status that means "no". A higher one means that the test itself broke."""
    answering = (part for part, feeds_a_pipe in _simple_commands(test) if not feeds_a_pipe)
    return max((programs.highest_for_no(shell.words(part)) or 0 for part in answering), default=0)


def says_not_due(test: Tokens) -> bool:
    """Whether a true test only holds the job back, and is no sign that all is well."""
    return _is_negated(test) or _names_a_reason_to_wait(test)


def finds_it_up(test: Tokens, job: Tokens) -> bool:
    """Whether the test is a watchdog's that is true while its service runs, as `pgrep x` is."""
    return _is_about_a_service(test, job) and not says_not_due(test)


def finds_it_down(test: Tokens, job: Tokens) -> bool:
    """Whether the test is a watchdog's that is true while its service is down: `! pgrep x`."""
    _, operators = shell.split(test, {"&&", "||"})
    is_one_denial = _is_negated(test) and not operators
    return is_one_denial and _is_about_a_service(test, job) and not _names_a_reason_to_wait(test)


def starts_a_service(job: Tokens) -> bool:
    """Whether the job starts something, as `systemctl restart x` and `mount /mnt` do."""
    return any(
        _STARTS.fullmatch(programs.name_of(words[0])) or {"start", "restart"} & {*words}
        for words in shell.commands(job)
    )


def only_fails(tokens: Tokens) -> bool:
    """Whether the commands end in a failing `exit` or `false`, as those after a check do."""
    commands = [*shell.commands(tokens)]
    is_unconditional = not any(token.is_one_of({"&&", "||", "if"}) for token in tokens)
    last = commands[-1] if commands and is_unconditional else [""]
    return programs.name_of(last[0]) in ("exit", "false") and last[1:] not in (["0"], ["$?"])


def _is_about_a_service(test: Tokens, job: Tokens) -> bool:
    return bool(_LOOKS_FOR_A_SERVICE.search(text_of(test))) or starts_a_service(job)


def _is_negated(test: Tokens) -> bool:
    return any(token.text in _DENIALS for token in test)


def _names_a_reason_to_wait(test: Tokens) -> bool:
    signs = _IS_LEFT_TO_ANOTHER, _READS_THE_CALENDAR, _A_STOP_FILE
    return any(sign.search(text_of(test)) for sign in signs)


def _only_tests(command: Tokens) -> bool:
    """`ls > list` is work, and its failure is no answer."""
    words = shell.words(command)
    is_saved = any(t.kind == "redirection" and _TO_A_FILE.fullmatch(t.text) for t in command)
    is_a_listing = is_saved and programs.system_name_of(words[0]) in programs.LIST
    return bool(programs.highest_for_no(words)) and not is_a_listing


def _simple_commands(tokens: Tokens) -> Iterator[tuple[Tokens, bool]]:
    """Each simple command, with whether a `|` follows it."""
    runs = [[*alike] for _, alike in groupby(tokens, lambda t: t.kind in ("keyword", "operator"))]
    for run, following in pairwise([*runs, []]):
        if shell.words(run):
            yield run, text_of(following[:1]) == "|"
