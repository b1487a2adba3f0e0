"""Rewrites a guarded line, such as `[ -e /flag ] && job`, so that a false guard is a skip.

The same commands run in the same cases, and only the exit status changes. A line that is not
understood, or that does something else when its guard is false, stays as it is.
"""

import re
import shlex
from dataclasses import replace
from itertools import groupby, takewhile

from actions.crontab import programs, shell
from actions.crontab.shell import Tokens, text_of

SKIP = 75

_KEEPS_A_FAILURE = f"trap '[ $? != {SKIP} ] || exit 1' EXIT"
"""A trap, since `set -e` would end the line before a `;`, and a `||` would switch `set -e` off."""
_MAY_COME_FIRST = {*programs.PREPARE, "date", "echo", "mkdir"}
_MAY_DO_WORK = re.compile(r"(\$\(|`(?=.*`))(?!\(|\s*(date|hostname|cat|expr|shuf)\b)")
_ENDS_WELL = ("exit", "exit 0")
_DOES_NOTHING = ("true", ":", "/bin/true", "exit 0")


def with_a_skip(line: str) -> str | None:
    """None if it has no guard."""
    tokens = shell.read(line)
    return _script(tokens) if shell.is_clear(tokens) else None


def _script(tokens: Tokens) -> str | None:
    """Lists with `;` between them. Those before the guard may only prepare."""
    lists, separators = shell.split(tokens, {";", "&"})
    lists = lists if lists[-1] else lists[:-1]
    if "&" in separators or not lists or not all(lists):
        return None
    steps, has_a_guard = [], False
    for each in lists[:-1]:
        if early_exit := _early_exit(each):
            has_a_guard = True
        elif not _only_prepares(each):
            break
        steps.append(early_exit or text_of(each))
    rest = lists[len(steps) :]
    guarded = _list(rest[0]) if len(rest) == 1 else None
    if not (guarded or has_a_guard):
        return None
    return "; ".join([*steps, guarded or _job("; ".join(map(text_of, rest)))])


def _early_exit(tokens: Tokens) -> str | None:
    """`GUARD || exit 0`, or `GUARD && exit`."""
    (*guards, last), operators = shell.split(tokens, {"&&", "||"})
    if not (guards and all(map(_is_a_guard, guards)) and text_of(last) in _ENDS_WELL):
        return None
    condition = tokens[: -len(last) - 1]
    return _skip_unless(condition) if operators[-1] == "||" else _skip_if(condition)


def _list(tokens: Tokens) -> str | None:
    """Commands with `&&` and `||` between them."""
    commands, operators = shell.split(tokens, {"&&", "||"})
    if not all(commands):
        return None
    leading = [*takewhile(lambda each: _is_a_guard(each) or _prepares(each), commands[:-1])]
    inner = _command(commands[-1]) if len(leading) == len(operators) else None
    while leading and not inner and not _is_a_guard(leading[-1]):
        leading.pop()
    if not leading:
        return inner
    length = sum(len(each) + 1 for each in leading)
    before, job, operator = tokens[: length - 1], tokens[length:], operators[len(leading) - 1]
    is_forgiven = operator == "&&" and text_of(commands[-1]) in _DOES_NOTHING
    if _is_a_guard(job) or set(operators[len(leading) : -1 if is_forgiven else None]) - {operator}:
        return None
    if operator == "&&":
        checks = _checks(before)
    else:  # `[ -s dump ] || exit 1` is itself the job, and a true test is its success.
        checks = _skip_if(before) if _is_a_guard(leading[-1]) and not _only_fails(job) else None
    return checks and f"{checks}; {inner or _job(text_of(job))}"


def _checks(tokens: Tokens) -> str | None:
    """For guards, and commands that prepare, before a `&&`. A `cd` that fails is no skip."""
    if _is_a_guard(tokens):
        return _skip_unless(tokens)
    commands, operators = shell.split(tokens, {"&&", "||"})
    if "||" in operators:
        return None
    return "; ".join(
        _skip_unless(chain) if are_guards else f"{text_of(chain)} || exit 1"
        for are_guards, alike in groupby(commands, _is_a_guard)
        for chain in [shell.read(" && ".join(map(text_of, alike)))]
    )


def _command(tokens: Tokens) -> str | None:
    """One with its guard inside: a group, an `if` with no `else`, or a line for `sh -c`."""
    if all(token.kind in ("word", "redirection") for token in tokens):
        return _for_another_shell(tokens)
    end = max(at for at, token in enumerate(tokens) if token.kind != "redirection")
    first, inside, redirections = tokens[0], tokens[1:end], tokens[end + 1 :]
    if not (tokens[end].is_one_of({")", "}", "fi"}) and shell.is_clear(inside)):
        return None
    if first.is_one_of({"if"}):
        line = _conditional(inside)
    else:
        line = _script(inside) if first.is_one_of({"(", "{"}) else None
    return f"{{ {line}; }} {text_of(redirections)}" if line and redirections else line


def _conditional(tokens: Tokens) -> str | None:
    parts, keywords = shell.split(tokens, {"then", "elif", "else"})
    if keywords != ["then", *["elif", "then"] * (len(keywords) // 2)]:
        return None
    parts = [each[:-1] if text_of(each[-1:]) == ";" else each for each in parts]
    branches = [*zip(parts[::2], parts[1::2], strict=True)]
    if not all(_is_a_guard(test) and body and not _only_fails(body) for test, body in branches):
        return None
    *earlier, (last_test, last_body) = branches
    line = f"{_skip_unless(last_test)}; {_body(last_body)}"
    tried = "; elif ".join(f"{text_of(test)}; then {_body(body)}" for test, body in earlier)
    return f"if {tried}; else {line}; fi" if earlier else line


def _body(tokens: Tokens) -> str:
    return _script(tokens) or _job(text_of(tokens))


def _for_another_shell(tokens: Tokens) -> str | None:
    target = programs.target_of(shell.words(tokens))
    if not (target and target.is_a_line):
        return None
    quoted = [token for token in tokens if token.kind == "word"][target.position]
    is_literal = re.fullmatch(r"""'[^']*'|"[^"$`\\]*\"""", quoted.text)
    if not (line := is_literal and with_a_skip(quoted.text[1:-1])):
        return None
    rewritten = replace(quoted, text=shlex.quote(line))
    return text_of([rewritten if token is quoted else token for token in tokens])


def _skip_unless(condition: Tokens) -> str:
    """A guard that is broken, as `[[` is in dash, still fails."""
    highest = max(programs.highest_for_no(words) or 0 for words in shell.commands(condition))
    status = SKIP if highest == programs.NOT_FOUND else f"$(($? > {highest} ? $? : {SKIP}))"
    return f"{text_of(condition)} || exit {status}"


def _skip_if(condition: Tokens) -> str:
    return f"{text_of(condition)} && exit {SKIP}"


def _job(text: str) -> str:
    """In a subshell, so that an `exec` or a trap of its own cannot pass for a skip."""
    return f"{_KEEPS_A_FAILURE}; ( {text} )"


def _is_a_guard(tokens: Tokens) -> bool:
    syntax = {token.text for token in tokens if token.kind in ("keyword", "operator")}
    commands = [*shell.commands(tokens)]
    others = [words for words in commands if not programs.highest_for_no(words)]
    feeders = programs.LOOK if "|" in syntax else ()
    only_tests = all(programs.system_name_of(words[0]) in feeders for words in others)
    return syntax <= {"&&", "||", *"|!;(){}"} and only_tests and len(others) < len(commands)


def _prepares(tokens: Tokens) -> bool:
    if any(token.kind in ("keyword", "operator") for token in tokens):
        return False
    words = [word for word in shell.words(tokens) if not programs.ASSIGNMENT.fullmatch(word)]
    is_harmless = words in ([], ["exec"]) or programs.system_name_of(words[0]) in _MAY_COME_FIRST
    return is_harmless and not _MAY_DO_WORK.search(text_of(tokens))


def _only_prepares(tokens: Tokens) -> bool:
    """Such as `cd /srv || exit 1`, or `[ -r conf ] && . conf`."""
    commands, _ = shell.split(tokens, {"&&", "||"})
    return all(_prepares(each) or _is_a_guard(each) or _only_fails(each) for each in commands)


def _only_fails(tokens: Tokens) -> bool:
    """It ends in `exit` or `false`, as what follows a check does."""
    commands = [*shell.commands(tokens)]
    is_unconditional = not any(token.is_one_of({"&&", "||", "if"}) for token in tokens)
    last = commands[-1] if commands and is_unconditional else [""]
    return programs.name_of(last[0]) in ("exit", "false") and last[1:] not in (["0"], ["$?"])
