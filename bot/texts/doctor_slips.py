"""What `doctor` says of text that was written for a shell. It quotes no value of a variable."""

from collections.abc import Iterable

from actions.base.masking import mask
from actions.catalogue.checks import Diagnosis

_USE_A_SHELL = 'run it in a shell: ["sh", "-c", "the whole line"]'


def operator(who: str, sign: str) -> Diagnosis:
    return _passed_on(who, sign, f"To redirect or to join commands, {_USE_A_SHELL}.")


def variable(who: str, written: str) -> Diagnosis:
    is_home = written.strip("${}") == "HOME"
    instead = "Begin the argument with ~/" if is_home else "Write the value itself"
    return _passed_on(who, written, f"{instead}, or {_USE_A_SHELL}.")


def glob(who: str, pattern: str) -> Diagnosis:
    remedy = f"Unless the program reads patterns itself, name the folder, or {_USE_A_SHELL}."
    return _passed_on(who, pattern, remedy)


def escape(who: str, written: str) -> Diagnosis:
    return _passed_on(who, written, "Remove the backslash, which only a shell or a crontab needs.")


def home_in_a_choice(who: str, choice: str) -> Diagnosis:
    text = f"{who}: the ~ in a value of choices.{choice} is not expanded"
    return Diagnosis("warning", text, f'Write whole paths, or move it out: "~/{{{choice}}}".')


def not_expanded(name: str, place: str, written: str) -> Diagnosis:
    text = f"{name}: {written} in {place} is not expanded"
    return Diagnosis("warning", text, "Write the whole value, such as the full path.")


def unknown_choice(name: str, written: str, choices: Iterable[str]) -> Diagnosis:
    declare = f"declare actions.{name}.choices.{written}"
    known = " or ".join(f"{{{choice}}}" for choice in choices)
    remedy = f"Write {known}, or {declare}." if known else f"To have it replaced, {declare}."
    return Diagnosis("warning", f"{name}: {{{written}}} is no choice, so it stays as it is", remedy)


def dollar_before_a_choice(name: str, choice: str) -> Diagnosis:
    text = f"{name}: in ${{{choice}}} the choice is filled in, and the $ stays before it"
    return Diagnosis("warning", text, f"Write {{{choice}}}.")


def _passed_on(who: str, written: str, remedy: str) -> Diagnosis:
    text = f'{who}: there is no shell, so the program gets "{mask(written):.80}" as it is'
    return Diagnosis("warning", text, remedy)
