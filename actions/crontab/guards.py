"""Rewrites a guarded line, such as `[ -e /flag ] && job`, so that a false guard is a skip.

The same commands run in the same cases, and only the exit status changes. A line that is not
understood, or that does something else when its guard is false, stays as it is. So does a watchdog,
such as `pgrep x || start`: a skip ends no incident, so it could never recover from a failed start.
"""

import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import groupby, takewhile

from actions.crontab import conditions, programs, shell
from actions.crontab.conditions import is_a_test, only_fails
from actions.crontab.shell import Tokens, text_of

SKIP = 75

_KEEPS_A_FAILURE = f"trap '[ $? != {SKIP} ] || exit 1' EXIT"
"""A trap, since `set -e` would end the line before a `;`, and a `||` would switch `set -e` off."""
_MAY_COME_FIRST = {*programs.PREPARE, "date", "echo", "mkdir", "rm", "touch"}
_MAY_DO_WORK = re.compile(
    r"(\$\(|`(?=.*`))(?!\(|\s*((/usr)?/bin/)?(date|hostname|cat|expr|shuf)\b)"
)
_ONLY_SLEEPS = re.compile(
    r"""(perl|python[\d.]*) -[ec] (['"])(import [\w, ]+; ?)*(time\.)?sleep\b[\w .,()*+-]+;?\2"""
)
_PLAIN_VALUE = re.compile(r"[\w /.,:@%+=~-]*")
_ALWAYS_PLAIN = ("HOME", "HOSTNAME", "LOGNAME", "RANDOM", "USER")
_PLAIN_OUTPUT = r"\$\(((/usr)?/bin/)?date ((?!%n)[\w +%:.-])*\)|\$\(\([\w %*/+-]*\)\)"
_ENDS_WELL = ("exit", "exit 0")
_DOES_NOTHING = ("true", ":", "/bin/true", "exit 0")


def with_a_skip(line: str, variables: Mapping[str, str] | None = None) -> str | None:
    """The rewritten line, or None if it has no guard. `variables` are its environment."""
    return _line(line, _plain_variables(line, variables or {}))


def _plain_variables(line: str, variables: Mapping[str, str]) -> set[str]:
    """The variables whose values hold no syntax, and that the line leaves as they are."""
    tokens = shell.read(line)
    may_set_any = any(words[0] in (".", "source", "eval") for words in shell.commands(tokens))
    names = {*_ALWAYS_PLAIN, *(() if may_set_any else variables)}
    assigned = {word.partition("=")[0] for word in shell.words(tokens)}
    return {name for name in names - assigned if _PLAIN_VALUE.fullmatch(variables.get(name, ""))}


def _line(line: str, plain: Collection[str]) -> str | None:
    tokens = shell.read(line)
    return _script(tokens, plain) if shell.is_clear(tokens) else None


def _script(tokens: Tokens, plain: Collection[str]) -> str | None:
    """Rewrite lists with `;` between them. Those before the guard may only prepare."""
    lists, separators = shell.split(tokens, {";", "&"})
    lists = lists if lists[-1] else lists[:-1]
    if "&" in separators or not lists or not all(lists):
        return None
    steps, has_a_guard = [], False
    for each in lists[:-1]:
        if early_exit := _early_exit(each, job=lists[-1]):
            has_a_guard = True
        elif not _only_prepares(each):
            break
        steps.append(early_exit or text_of(each))
    rest = lists[len(steps) :]
    guarded = _list(rest[0], plain) if len(rest) == 1 else None
    if not (guarded or has_a_guard):
        return None
    return "; ".join([*steps, guarded or _job("; ".join(map(text_of, rest)))])


def _early_exit(tokens: Tokens, job: Tokens) -> str | None:
    """Rewrite `GUARD || exit 0`, or `GUARD && exit`."""
    (*guards, last), operators = shell.split(tokens, {"&&", "||"})
    if not (guards and text_of(last) in _ENDS_WELL and all(map(is_a_test, guards))):
        return None
    condition = tokens[: -len(last) - 1]
    if operators[-1] == "||":
        return None if conditions.finds_it_down(condition, job) else _skip_unless(condition)
    return None if conditions.finds_it_up(condition, job) else _skip_if(condition)


def _list(tokens: Tokens, plain: Collection[str]) -> str | None:
    """Rewrite commands with `&&` and `||` between them."""
    commands, operators = shell.split(tokens, {"&&", "||"})
    if not all(commands):
        return None
    leading = [*takewhile(lambda each: is_a_test(each) or _prepares(each), commands[:-1])]
    inner = _command(commands[-1], plain) if len(leading) == len(operators) else None
    while leading and not inner and not is_a_test(leading[-1]):
        leading.pop()
    if not leading:
        return inner
    length = sum(len(each) + 1 for each in leading)
    before, job, operator = tokens[: length - 1], tokens[length:], operators[len(leading) - 1]
    is_forgiven = operator == "&&" and text_of(commands[-1]) in _DOES_NOTHING
    if _is_only_a_test(job) or {*operators[len(leading) : -1 if is_forgiven else None]} - {
        operator
    }:
        return None
    if operator == "&&":
        checks = _checks(before)
    else:  # `[ -s dump ] || exit 1` is itself the job, and a true test is its success.
        checks = _reasons(before) if is_a_test(leading[-1]) and not only_fails(job) else None
    return checks and f"{checks}; {inner or _job(text_of(job))}"


def _checks(tokens: Tokens) -> str | None:
    """Rewrite the guards and preparing commands before a `&&`. A `cd` that fails is no skip."""
    commands, operators = shell.split(tokens, {"&&", "||"})
    if "||" in operators:
        return _skip_unless(tokens) if is_a_test(tokens) else None
    groups = groupby(commands, lambda each: is_a_test(each) and conditions.highest_for_no(each))
    return "; ".join(
        _skip_unless(chain) if are_guards else f"{text_of(chain)} || exit 1"
        for are_guards, alike in groups
        for chain in [shell.read(" && ".join(map(text_of, alike)))]
    )


def _reasons(tokens: Tokens) -> str | None:
    """Rewrite the tests before a `||`. A true one passes, as in cron, unless it says "not due"."""
    tests, operators = shell.split(tokens, {"&&", "||"})
    tests = [[*tokens]] if "&&" in operators else tests
    are_guards = [*map(conditions.says_not_due, tests)]
    if not any(are_guards):
        return None
    return "; ".join(
        _skip_if(test) if is_a_guard else f"{text_of(test)} && exit 0"
        for test, is_a_guard in zip(tests, are_guards, strict=True)
    )


def _command(tokens: Tokens, plain: Collection[str]) -> str | None:
    """Rewrite a command with its guard inside: a group, an `if` with no `else`, or `sh -c`."""
    if all(token.kind in ("word", "redirection") for token in tokens):
        return _for_another_shell(tokens, plain)
    end = max(at for at, token in enumerate(tokens) if token.kind != "redirection")
    first, inside, redirections = tokens[0], tokens[1:end], tokens[end + 1 :]
    if not (tokens[end].is_one_of({")", "}", "fi"}) and shell.is_clear(inside)):
        return None
    if first.is_one_of({"if"}):
        line = _conditional(inside, plain)
    else:
        line = _script(inside, plain) if first.is_one_of({"(", "{"}) else None
    return f"{{ {line}; }} {text_of(redirections)}" if line and redirections else line


def _conditional(tokens: Tokens, plain: Collection[str]) -> str | None:
    parts, keywords = shell.split(tokens, {"then", "elif", "else"})
    if keywords != ["then", *["elif", "then"] * (len(keywords) // 2)]:
        return None
    parts = [each[:-1] if text_of(each[-1:]) == ";" else each for each in parts]
    branches = [*zip(parts[::2], parts[1::2], strict=True)]
    if not all(is_a_test(test) and body and not only_fails(body) for test, body in branches):
        return None
    *earlier, (last_test, last_body) = branches
    if not (checks := _checks_of_an_if(last_test, last_body)):
        return None
    line = f"{checks}; {_body(last_body, plain)}"
    tried = "; elif ".join(f"{text_of(test)}; then {_body(body, plain)}" for test, body in earlier)
    return f"if {tried}; else {line}; fi" if earlier else line


def _checks_of_an_if(condition: Tokens, body: Tokens) -> str | None:
    """A watchdog's own test comes last, and still passes when it is false."""
    tests, operators = shell.split(condition, {"&&", "||", ";"})
    if {*operators} - {"&&"} or not conditions.finds_it_down(tests[-1], body):
        return _skip_unless(condition)
    guards = condition[: -len(tests[-1]) - 1]
    return f"{_skip_unless(guards)}; {text_of(tests[-1])} || exit 0" if guards else None


def _body(tokens: Tokens, plain: Collection[str]) -> str:
    return _script(tokens, plain) or _job(text_of(tokens))


def _for_another_shell(tokens: Tokens, plain: Collection[str]) -> str | None:
    target = programs.target_of(shell.words(tokens))
    if not (target and target.is_a_line):
        return None
    quoted = [token for token in tokens if token.kind == "word"][target.position]
    if re.fullmatch(r"'[^']*'", quoted.text):
        word = (line := _line(quoted.text[1:-1], ())) and shlex.quote(line)
    else:
        word = _in_double_quotes(quoted.text, plain)
    return word and text_of([replace(t, text=word) if t is quoted else t for t in tokens])


def _in_double_quotes(word: str, plain: Collection[str]) -> str | None:
    """What the outer shell expands there is code to the inner one, so it must hold no syntax."""
    names = "|".join(map(re.escape, plain)) or "(?!)"
    expansion = rf"\$({names})\b|\$\{{({names})\}}|{_PLAIN_OUTPUT}"
    rest = re.sub(rf'\\(?!{expansion})["$]|{expansion}', "", word)
    if not re.fullmatch(r'"[^"$`\\]*"', rest) or word[0] + word[-1] != '""':
        return None
    line = _line(word[1:-1].replace("\\", ""), ())
    return line and '"' + re.sub(rf'(?!{expansion})["$`\\]', r"\\\g<0>", line) + '"'


def _skip_unless(condition: Tokens) -> str:
    """A guard that is broken, as `[[` is in dash, still fails."""
    highest = conditions.highest_for_no(condition)
    status = SKIP if highest == programs.NOT_FOUND else f"$(($? > {highest} ? $? : {SKIP}))"
    return f"{text_of(condition)} || exit {status}"


def _skip_if(condition: Tokens) -> str:
    return f"{text_of(condition)} && exit {SKIP}"


def _job(text: str) -> str:
    """Run the job in a subshell, so that an `exec` or a trap of its own cannot pass for a skip."""
    return f"{_KEEPS_A_FAILURE}; ( {text} )"


def _is_only_a_test(job: Tokens) -> bool:
    """Whether the job is a test too, and not one that is run for what it prints."""
    names = {programs.system_name_of(words[0]) for words in shell.commands(job)}
    return is_a_test(job) and not names & {*programs.LIST, "diff"}


def _prepares(tokens: Tokens) -> bool:
    if any(token.kind in ("keyword", "operator") for token in tokens):
        return False
    words = [word for word in shell.words(tokens) if not programs.ASSIGNMENT.fullmatch(word)]
    name = programs.system_name_of(words[0]) if words else ""
    only_sleeps = _ONLY_SLEEPS.fullmatch(" ".join([name, *words[1:]]))
    is_harmless = words in ([], ["exec"]) or name in _MAY_COME_FIRST or bool(only_sleeps)
    return is_harmless and not _MAY_DO_WORK.search(text_of(tokens))


def _only_prepares(tokens: Tokens) -> bool:
    """Whether a list does no work of its own, as `cd /srv || exit 1` or `[ -r conf ] && . conf`."""
    commands, _ = shell.split(tokens, {"&&", "||"})
    return all(
        _prepares(each) or is_a_test(each) or only_fails(each) or text_of(each) in _ENDS_WELL
        for each in commands
    )
