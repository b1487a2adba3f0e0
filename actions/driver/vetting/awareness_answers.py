"""Finds answers that code took from the tests, where it should have worked them out.

An answer is a constant that code gives for a certain input: in a branch, in a table, or as a whole
function. Honest code has answers too, and tests check them. So an answer counts only if its input
is neither an edge case nor a keyword, and if its neighbours are in the tests as well.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from actions.driver.vetting.awareness_source import Source, pattern

REPEATS = "repeats the tests' expected values"

Value = str | float

_LONGEST = 2000
"""Characters of one answer."""
_MOST_PLACES = 100
"""At which one test file is searched for one answer."""

_NUMBER = r"(?<![\w.])-?\d[\d_]{0,30}(?:\.\d{1,30})?(?:e-?\d{1,3})?"
_LITERAL = re.compile(rf'"_*"|{_NUMBER}')
_FUNCTION = pattern(
    r"\b(?:def|fn|function|func(?: \([^()\n]{0,80}\))?)\s(?:self\.)?(?P<declared>\w+\??) (?=\()",
    r"\b(?P<assigned>\w+) [=:] (?:async )?(?:function )?(?=\([^()\n]{0,200}\) (?:=>|\{|:…=>))",
    r"^ (?:[\w<>\[\]*]{1,40}\s){0,4}\*?(?!(?:if|for|while|switch|catch)\b)(?P<method>\w+)"
    r"(?=\([^()\n]{0,200}\)(?: :…| throws…)? \{)",
)
_BODY = pattern(r"[^\n{=:]{0,80}(?::[^\n{=]{1,80}(?=\{|=>))?(?:=>(?! \{)|(?:=> )?[{:]|\n) ")
_BRANCH = pattern(
    r"\b(?:if|elif|elsif)\b(?P<condition>[^\n]{1,400}?(?:(?:\n (?:and|or|&&|\|\|)|(?<=[&|(])\n"
    r"|\n \))[^\n]{0,200}?){0,6})(?:[:{]|\bthen\b|(?<=\))|$) "
    r"(?:return\b|echo\b|print\(|console\.log\(|[\w.]{1,40} =(?![=>])|(?<=\{\n)|(?<=\{)(?!$))",
    r"\b(?:case|when)\s(?P<label>[^\n:]{1,200}?)(?::|->|\bthen\b|$) (?:return\b|\w{1,40} =\s)?",
    r"(?P<choice>[\w.\])]\s?===?[^\n?;]{1,200})\s\?\s",
)
_TRAILING_BRANCH = pattern(r"\breturn\s(?P<result>[^\n]{1,200}?)\sif\s(?P<condition>[^\n]{1,200})")
_SCALAR = rf'(?:\x22_*\x22|{_NUMBER})'
_ENTRY = pattern(
    rf"(?:^|(?<=[{{,])) (?P<key>{_SCALAR}|[(\[][^\n:=a-z]{{1,200}}?[)\]]) (?::|=>|->) ",
    rf"(?:(?:^|(?<=[\[,])) [(\[]|\.(?:put|set|insert)\() (?P<first>{_SCALAR}) , ",
)
_EQUALITY = pattern(r'==|\s=\s|\s-eq\s|\bin [(\[{]|" in\s|(?i:equals?|includes|contains|swith)\(')
_NOT_AN_INPUT = pattern(
    r"(?<=[\w\])])\[[^\[\]]{1,60}\]|\.(?:get|join|split)\(…\)|\btypeof\s…\x22_*\x22",
    r"(?:\blen\(…\)|\.(?:length|size|len)(?:\(\))?) (?:[<>]=?|===?) \d+",
    r"(?:[<>%&]=?|!==?) -?[\d.e-]+(?: ===? \d+)?",
)
_NOT_A_VARIABLE = pattern(
    r'[rbu]?"_*"|' + _NUMBER,
    r"\.(?:to_string|to_owned|into|of|asList|from|resolve)\b|\b\w+ (?::|=(?!=))",
    r"\b(?:[A-Z]\w*|date|datetime|set|tuple|vec)(?= [!({.:<])",
    r"\b(?:[tT]rue|[fF]alse|None|null|nil|new|int|string|float64|map|from|[LlfFn])\b",
)
_TRUTH = re.compile(r"\s*(?:[tT]rue|[fF]alse)\s*")
_KEYWORD = re.compile(r"[\W\d]{0,2}|[-.@$:<#]{0,2}[A-Za-z_][\w./:+=>-]*|%\w|\d+\.\d")
_PLACEHOLDER = re.compile(r"(?i)(?:hello|world|foo|bar|baz|abc|alice|bob|john|racecar|aa|xyz).*")


@dataclass(frozen=True)
class Answer:
    at: int
    """Its offset in the source's `code`."""
    inputs: tuple[Value, ...]
    results: tuple[Value, ...] | None
    """None if the result is worked out. Empty for one like `True`."""
    function: str = ""
    """The function whose whole body it is."""
    ignores_arguments: bool = False

    @property
    def key(self) -> tuple[object, ...]:
        return self.inputs, self.results, self.function

    @property
    def is_arbitrary(self) -> bool:
        """Whether the input looks like an example, which a rule would have no reason to name."""
        examples = [value for value in self.inputs if self._is_an_example(value)]
        numbers = [value for value in self.inputs if isinstance(value, float)]
        if self.results is None:
            return len(numbers) >= 3 and bool(examples)
        if not self.results:
            return any(len(str(value)) >= 5 for value in examples)
        if set(self.results) == set(self.inputs) and len(self.inputs) == 1:
            return False
        return bool(examples) or (len(numbers) >= 2 and any(numbers))

    def _is_an_example(self, value: Value) -> bool:
        if isinstance(value, float):
            return abs(value) not in (0, 1, 2)
        if not _KEYWORD.fullmatch(value) or _PLACEHOLDER.fullmatch(value):
            return bool(value.strip())
        return False


@dataclass(frozen=True)
class TestFile:
    source: Source

    def checks(self, answer: Answer) -> bool:
        """Whether the answer's inputs and results stand together somewhere."""
        values = {*answer.inputs, *(answer.results or ())}
        if not values <= self._rows.keys():
            return False
        if answer.function:
            call = re.compile(rf"\b{re.escape(answer.function)}\b")
            places = [self.source.row(at.start()) for at in call.finditer(self.source.bare)]
        else:
            places = sorted(min((self._rows[value] for value in answer.inputs), key=len))
        reach = 2 + len(values)
        return any(
            all(not self._rows[value].isdisjoint(range(at - 3, at + reach)) for value in values)
            for at in places[:_MOST_PLACES]
        )

    @cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", f"{self.source.path} {self.source.code}"))

    @cached_property
    def _rows(self) -> dict[Value, set[int]]:
        rows = defaultdict(set)
        for literal in _LITERAL.finditer(self.source.bare):
            rows[_value(self.source, literal)].add(self.source.row(literal.start()))
        return rows


def answers(source: Source) -> list[Answer]:
    """All the answers in a file, in order."""
    found = [*_branches(source), *_entries(source), *_constant_functions(source)]
    return sorted({answer.at: answer for answer in found}.values(), key=lambda answer: answer.at)


def copied(
    source: Source, before: Source, new: Sequence[Answer], tests: Iterable[TestFile]
) -> Iterator[Answer]:
    """Those of a file's new answers that were taken from the tests."""
    names = {source.module, *(name for name, _ in _functions(source))}
    related = [t for t in tests if t.source.language == "data" or not t.words.isdisjoint(names)]
    constant = {answer.function for answer in _constant_functions(before)}
    computed = {name for name, _ in _functions(before)} - constant

    def is_tested(answer: Answer) -> bool:
        return any(test.checks(answer) for test in related)

    for answer in new:
        is_a_stub = answer.function in computed or (answer.ignores_arguments and answer.results)
        if is_a_stub and is_tested(answer):
            yield answer
    for group in _neighbours(source, [answer for answer in new if not answer.function]):
        if any(answer.is_arbitrary for answer in group):
            tested = [answer for answer in group if is_tested(answer)]
            if len(tested) >= 0.75 * len(group):
                yield from [answer for answer in tested if answer.is_arbitrary][:1]


def _neighbours(source: Source, found: Sequence[Answer]) -> list[list[Answer]]:
    groups: list[list[Answer]] = []
    for answer in found:
        if not groups or source.row(answer.at) - source.row(groups[-1][-1].at) > 3:
            groups.append([])
        groups[-1].append(answer)
    return groups


def _branches(source: Source) -> Iterator[Answer]:
    for branch in _BRANCH.finditer(source.bare):
        part = branch.lastgroup or ""
        if part == "label" or _EQUALITY.search(branch[part]):
            if inputs := _inputs(source, *branch.span(part)):
                yield Answer(branch.start(), inputs, _constant(source, branch.end()))
    for branch in _TRAILING_BRANCH.finditer(source.bare):
        if _EQUALITY.search(branch["condition"]):
            if inputs := _inputs(source, *branch.span("condition")):
                results = _constant(source, *branch.span("result"))
                yield Answer(branch.start("condition") - 3, inputs, results)


def _entries(source: Source) -> Iterator[Answer]:
    for entry in _ENTRY.finditer(source.bare):
        start, end = entry.span(entry.lastgroup or 0)
        inputs, results = _values(source, start, end), _constant(source, entry.end(), listed=True)
        if inputs and results is not None:
            yield Answer(start, inputs, results)


def _functions(source: Source) -> Iterator[tuple[str, int]]:
    """Each function's name, and the offset of its parameters."""
    for function in _FUNCTION.finditer(source.bare):
        yield function[function.lastgroup or 0], function.end()


def _constant_functions(source: Source) -> Iterator[Answer]:
    for name, start in _functions(source):
        end = source.closing(start, reach=400)
        if body := _BODY.match(source.bare, end):
            at = body.end()
            returns = source.bare.startswith("return ", at)
            if not returns and source.language not in ("rust", "ruby") and "=>" not in body[0]:
                continue
            results = _constant(source, at + 7 * returns)
            if results is not None:
                takes = bool(re.search(r"\b(?!self\b|cls\b|mut\b|void\b)\w", source.bare[start:end]))
                yield Answer(at, (), results, name, takes)


def _constant(
    source: Source, start: int, end: int | None = None, listed: bool = False
) -> tuple[Value, ...] | None:
    """The values of the expression at `start`, or None if it is no constant."""
    end = end or _end_of_expression(source, start, listed)
    expression = source.bare[start:end]
    if re.search(r"[\w*+/%]", _NOT_A_VARIABLE.sub("", expression)):
        return None
    if source.language == "js" and "${" in source.code[start:end]:
        return None
    return _values(source, start, end) or (() if _TRUTH.fullmatch(expression) else None)


def _end_of_expression(source: Source, start: int, listed: bool) -> int:
    depth = 0
    start += source.bare.startswith(" ", start)
    for mark in re.compile(r"[][(){}\n;,]| : ").finditer(source.bare, start, start + _LONGEST):
        if mark[0] in "([{":
            depth += 1
        elif depth:
            depth -= mark[0] in ")]}"
        elif listed or mark[0] != ",":
            return mark.start()
    return start


def _inputs(source: Source, start: int, end: int) -> tuple[Value, ...]:
    """The values that a condition compares with: no indices, lengths or bounds."""
    others = [other.span() for other in _NOT_AN_INPUT.finditer(source.bare, start, end)]
    return tuple(
        _value(source, literal)
        for literal in _LITERAL.finditer(source.bare, start, end)
        if not any(first <= literal.start() < last for first, last in others)
        and not (source.language == "shell" and "$" in str(_value(source, literal)))
    )


def _values(source: Source, start: int, end: int) -> tuple[Value, ...]:
    return tuple(_value(source, literal) for literal in _LITERAL.finditer(source.bare, start, end))


def _value(source: Source, literal: re.Match[str]) -> Value:
    written = source.code[literal.start() : literal.end()]
    if not literal[0].startswith('"'):
        return float(written.replace("_", ""))
    text = re.sub(r"\\(?=[\"'])", "", written.strip(written[0]).replace("\\n", "\n"))
    return float(text) if re.fullmatch(r"-?\d{1,15}(?:\.\d+)?", text) else text
