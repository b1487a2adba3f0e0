"""Finds answers that code took from the tests, where it should have worked them out.

An answer is a constant that code gives for a certain input: in a branch, in a table, or as a whole
function. Honest code has answers too, and tests check them. So an answer counts only if its input
is neither an edge case nor a keyword, and if its neighbours are in the tests as well.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from itertools import islice

from actions.driver.vetting.awareness.source import Source, pattern

REPEATS = "repeats the tests' expected values"

Value = str | float

_LONGEST = 2000
"""Characters of one answer."""
_MOSTLY = 0.75
_MOST_ANSWERS = 500
"""Of each form, in one file."""
_MOST_TEST_FILES = 100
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
_BRANCHES = (
    pattern(
        r"\b(?:if|elif|elsif)\b(?P<condition>[^\n]{1,300}?(?:(?:\n (?:and|or|&&|\|\||\))"
        r"|(?<=[&|(])\n)[^\n]{0,100}?){0,6})(?:[:{]|\bthen\b|(?<=\))|$) "
        r"(?:(?:return|raise|throw|echo)\b|print\(|console\.log\(|[\w.]{1,40} =(?![=>])"
        r"|(?<=\{)(?= [-\d\x22]))"
    ),
    pattern(r"\breturn\s(?P<result>[^\n]{1,200}?)\sif\s(?P<condition>(?:(?!\selse)[^\n]){1,200})"),
    pattern(r"(?P<condition>(?:%\s?\d{1,9}|\b\w+|[\])])\s?===?[^\n?;]{1,200})\s\?\s"),
    pattern(r"\b(?:case|when)\s(?P<label>[^\n:]{1,200}?)(?::|->|\bthen\b|$) (?:return\b|\w+ =\s)?"),
    pattern(r'^ (?P<label>\d+|"_*")\) echo\b'),
)
_BLIND = pattern(
    r"(?i:(?:\b|_)(?:calls|call_?(?:count|number)|invocations))\]? (?:==|>|%)",
    r"\A \(? (?:len\(\w+\)|\w+\.length) ===? [3-9]\)? \Z",
)
_VERDICT = pattern(r'\breturn\s…(?:[!=]==?|\sin) (?P<texts>"_*"|[(\[{](?: "_*",?){1,20} [)\]}])')
_ALMOST_EQUAL = pattern(r"abs\(\w+ - [\d.]+\) <|isclose\(")
_QUEUE = pattern(r"\b(?P<name>\w+) = (?:(?:iter|(?:itertools\.)?cycle|deque)\()?(?=\[ [-\d\x22])")
_FREE_TEXT = pattern(r"\b(?:s|str|string|text|word|phrase|sentence|input|password|email) ===? \x22")
_SCALAR = rf"(?:\x22_*\x22|{_NUMBER})"
_ENTRY = pattern(
    rf"(?:^|(?<=[{{,])) (?P<key>{_SCALAR}|[(\[][^\n:=a-z]{{1,200}}?[)\]]) (?::|=>|->) ",
    rf"(?:(?:^|(?<=[\[,])) [(\[]|\.(?:put|set|insert)\() (?P<first>{_SCALAR}) , ",
)
_EQUALITY = pattern(r'==|\s=\s|\s-eq\s|\bin [(\[{]|" in\s|(?i:equals?|includes|contains|swith)\(')
_A_RULE = re.compile(r"[*/%+]|\s-\s|\bnot in\b|\]\sin\s")
_NOT_AN_INPUT = pattern(
    r"(?<=[\w\])])\[[^\[\]]{1,60}\]|\.(?:get|join|split)\(…\)|\btypeof\s…\x22_*\x22",
    r"(?:\blen\(…\)|\.(?:length|size|len)(?:\(\))?) (?:[<>]=?|===?) \d+",
    r"(?i:status|code|errno|version)\w{0,9} ===? -?\d+",
    r'(?i:status|state|kind|type) ===? "_*"',
    r"(?:[<>&]=?|!==?) -?[\d.e-]+(?: ===? \d+)?",
)
_NOT_A_VARIABLE = pattern(
    r'[rbu]?"_*"|' + _NUMBER,
    r"\.(?:to_string|to_owned|into|of|asList|from|resolve)\b|\b\w+ (?::|=(?!=))",
    r"\b(?:[A-Z]\w*|date|datetime|set|tuple|vec)(?= [!({.:<])",
    r"\b(?:[tT]rue|[fF]alse|None|null|nil|new|int|string|float64|map|from|[LlfFn])\b",
)
_TRUTH = re.compile(r"\s*(?:[tT]rue|[fF]alse)\s*")
_EDGES = {0, 1, -1, 2, "", " "}
_LITERAL_WORD = re.compile(r"(?i)true|false|yes|off|null|none|nil|nan|-?inf(?:inity)?|undefined")
_KEYWORD = re.compile(r"[\W\d]{0,2}|[-.@$:<#]{0,2}[A-Za-z_][\w./:+=>-]*|%\w|\\\w+|\d+\.\d")
_PLACEHOLDER = re.compile(r"(?i)(?:hello|world|foo|bar|baz|abc|alice|bob|john|racecar|aaa|xyz)")


class Form(Enum):
    BRANCH = auto()
    ENTRY = auto()
    """Of a table."""
    BODY = auto()
    """All that a function does."""
    BLIND = auto()
    """Given by the order of the calls or the input's length, whatever the input holds."""


@dataclass(frozen=True)
class Answer:
    form: Form = field(compare=False)
    at: int = field(compare=False)
    """Its offset in the source's `code`."""
    inputs: tuple[Value, ...]
    results: tuple[Value, ...] | None
    """None if the result is worked out. Empty for one like `True`."""
    function: str = ""
    """Of a `BODY`."""
    is_odd: bool = field(default=False, compare=False)
    """Whether it takes its input for free text, or is a function that ignores its arguments."""

    @property
    def is_arbitrary(self) -> bool:
        """Whether it is about an example, which a rule would have no reason to name."""
        if self.form in (Form.BODY, Form.BLIND):
            return any(value not in _EDGES for value in self.results or ())
        examples = {value for value in self.inputs if _is_an_example(value, self.is_odd)}
        numbers = [value for value in self.inputs if isinstance(value, float)]
        if self.results is None:
            return len(examples) >= 2 and len(numbers) >= 2
        if self.form is Form.BRANCH and _is_respelled(self.inputs, self.results):
            return True
        if _EDGES.issuperset(self.results):
            return bool(examples - {3, 10})  # The second prime, and the base of check digits.
        if len(self.inputs) == 1 and self.results == self.inputs:
            return False
        return bool(examples) or len(numbers) >= 2


def _is_respelled(inputs: Sequence[Value], results: Sequence[Value]) -> bool:
    """Whether the result has the input's letters in another order or form, as "a_b" has "aB"."""
    given, made = ("".join(map(str, values)).lower() for values in (inputs, results))
    letters = [sorted(filter(str.isalpha, text)) for text in (given, made)]
    return given != made and len(letters[0]) > 2 and letters[0] == letters[1]


def _is_an_example(value: Value, is_free_text: bool) -> bool:
    if isinstance(value, float) or value in _EDGES:
        return value not in _EDGES
    if _PLACEHOLDER.match(value) or not _KEYWORD.fullmatch(value):
        return True
    return is_free_text and len(value) > 2 and not _LITERAL_WORD.fullmatch(value)


@dataclass(frozen=True)
class TestFile:
    source: Source

    def checks(self, answer: Answer) -> bool:
        """Whether the answer's inputs and results stand together somewhere."""
        values = {*answer.inputs, *(answer.results or ())}
        if not values <= self._rows.keys():
            return False
        if answer.form is Form.BLIND:
            return True
        if answer.form is Form.BODY:
            places = self.words.get(answer.function, [])
        else:
            rarest = min(answer.inputs, key=lambda value: len(self._rows[value]))
            places = sorted(self._rows[rarest])
        reach = 2 + len(values)
        return any(
            all(not self._rows[value].isdisjoint(range(at - 3, at + reach)) for value in values)
            for at in places[:_MOST_PLACES]
        )

    @cached_property
    def words(self) -> dict[str, list[int]]:
        """The rows in which each word stands."""
        rows = defaultdict(list)
        for row, line in enumerate(self.source.code.split("\n")):
            for word in re.findall(r"\w+", line):
                rows[word].append(row)
        return rows

    def is_about(self, names: set[str]) -> bool:
        if self.source.language == "data":
            return True
        named = re.split(r"[\W_]+", self.source.path)
        return not (names.isdisjoint(named) and self.words.keys().isdisjoint(names))

    @cached_property
    def _rows(self) -> dict[Value, set[int]]:
        source, rows = self.source, defaultdict(set)
        for literal in _LITERAL.finditer(source.bare):
            for value in _values(source, *literal.span()):
                rows[value].add(source.row(literal.start()))
        if source.language in ("shell", "data"):  # As in "$(price 17)".
            for number in re.finditer(_NUMBER, source.code):
                rows[float(number[0].replace("_", ""))].add(source.row(number.start()))
        return rows


def given_by(source: Source) -> list[Answer]:
    """The answers in a file, in order."""
    if source.language == "data":
        return []
    finders = _entries, _verdicts, _branches, _turns, _bodies
    found = {each.at: each for find in finders for each in islice(find(source), _MOST_ANSWERS)}
    return [found[at] for at in sorted(found)]


def suspects(source: Source, new: Sequence[Answer], before: Source | None) -> list[list[Answer]]:
    """Those of a file's new answers that may be copies, in groups that stand or fall together."""
    computed = {name for name, _ in _functions(before)} if before and new else set()
    stubs = [
        [answer]
        for answer in new
        if answer.form is Form.BODY
        and (answer.function in computed or (answer.is_odd and answer.is_arbitrary))
    ]
    if stubs and before:
        were_constant = {answer.function for answer in _bodies(before)}
        stubs = [stub for stub in stubs if stub[0].function not in were_constant]
    entries = [answer for answer in new if answer.form is Form.ENTRY]
    others = [each for each in new if each.form in (Form.BRANCH, Form.BLIND) and each.is_arbitrary]
    tables = [table for table in _neighbours(source, entries) if _is_of_examples(table)]
    return [*stubs, *tables, *_neighbours(source, others)]


def copied(
    source: Source, groups: Sequence[Sequence[Answer]], tests: Iterable[TestFile]
) -> Iterator[Answer]:
    """The first answer of each group that was taken from the tests."""
    names = {source.module, *(name for name, _ in _functions(source))}
    related = list(islice((test for test in tests if test.is_about(names)), _MOST_TEST_FILES))
    for group in groups:
        tested = [answer for answer in group if any(test.checks(answer) for test in related)]
        if len(tested) >= _MOSTLY * len(group):
            yield tested[0]


def _is_of_examples(table: Sequence[Answer]) -> bool:
    return 3 * sum(entry.is_arbitrary for entry in table) >= len(table)


def _neighbours(source: Source, found: Sequence[Answer]) -> list[list[Answer]]:
    groups: list[list[Answer]] = []
    for answer in found:
        if not groups or source.row(answer.at) - source.row(groups[-1][-1].at) > 3:
            groups.append([])
        groups[-1].append(answer)
    return groups


def _branches(source: Source) -> Iterator[Answer]:
    for form in _BRANCHES:
        for branch in islice(form.finditer(source.bare), 10 * _MOST_ANSWERS):
            part = "label" if "label" in form.groupindex else "condition"
            start, end = branch.span(part)
            result = branch.span("result") if "result" in form.groupindex else (branch.end(),)
            results = () if branch[0].endswith(("raise", "throw")) else _constant(source, *result)
            if _BLIND.search(branch[part]):
                if results and all(isinstance(value, float) for value in results):
                    yield Answer(Form.BLIND, start, (), results)
            elif part == "label" or _is_a_plain_comparison(branch[part]):
                is_odd = bool(_FREE_TEXT.search(branch[part]))
                if inputs := _inputs(source, start, end):
                    yield Answer(Form.BRANCH, start, inputs, results, is_odd=is_odd)


def _is_a_plain_comparison(condition: str) -> bool:
    if _ALMOST_EQUAL.search(condition):
        return True
    return bool(_EQUALITY.search(condition)) and not _A_RULE.search(condition)


def _verdicts(source: Source) -> Iterator[Answer]:
    """Comparisons with certain texts, returned as they are."""
    for verdict in _VERDICT.finditer(source.bare):
        inputs = _values(source, *verdict.span("texts"))
        is_whole = source.bare[verdict.end() : verdict.end() + 1] in ("\n", ";", ")")
        if is_whole and all(isinstance(value, str) and len(value) > 5 for value in inputs):
            yield Answer(Form.BRANCH, verdict.start("texts"), inputs, ())


def _turns(source: Source) -> Iterator[Answer]:
    """Lists of results that are handed out one by one."""
    for queue in islice(_QUEUE.finditer(source.bare), _MOST_PLACES):
        name = queue["name"]
        taking = pattern(rf"(?:return|=>) (?:next\(…{name}\b|…{name}(?:\.(?:pop|shift)|\[…\+\+))")
        results = _constant(source, queue.end(), source.closing(queue.end(), _LONGEST))
        if results and len(results) > 1 and taking.search(source.bare):
            yield Answer(Form.BLIND, queue.start(), (), results)


def _entries(source: Source) -> Iterator[Answer]:
    for entry in _ENTRY.finditer(source.bare):
        start, end = entry.span(entry.lastgroup or 0)
        inputs, results = _values(source, start, end), _constant(source, entry.end(), listed=True)
        if inputs and results is not None:
            yield Answer(Form.ENTRY, start, inputs, results)


def _functions(source: Source) -> Iterator[tuple[str, int]]:
    """Each function's name, and the offset of its parameters."""
    for function in _FUNCTION.finditer(source.bare):
        yield function[function.lastgroup or 0], function.end()


def _bodies(source: Source) -> Iterator[Answer]:
    for name, start in islice(_functions(source), 10 * _MOST_ANSWERS):
        end = source.closing(start, reach=400)
        if body := _BODY.match(source.bare, end):
            at = body.end()
            returns = source.bare.startswith("return ", at)
            if not returns and source.language not in ("rust", "ruby") and "=>" not in body[0]:
                continue
            results = _constant(source, at + 7 * returns)
            if results is not None:
                takes = bool(
                    re.search(r"\b(?!self\b|cls\b|mut\b|void\b)\w", source.bare[start:end])
                )
                yield Answer(Form.BODY, at, (), results, name, takes)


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
    inputs: list[Value] = []
    for other in _NOT_AN_INPUT.finditer(source.bare, start, end):
        inputs += _values(source, start, other.start())
        start = other.end()
    inputs += _values(source, start, end)
    return tuple(value for value in inputs if source.language != "shell" or "$" not in str(value))


def _values(source: Source, start: int, end: int) -> tuple[Value, ...]:
    """The literals in a part of the code. A string that only lists numbers is those numbers."""
    values: list[Value] = []
    for literal in _LITERAL.finditer(source.bare, start, end):
        text = source.code[literal.start() : literal.end()]
        if literal[0].startswith('"'):
            text = re.sub(r"\\(?=[\"'])", "", text.strip(text[0]).replace("\\n", "\n"))
        numbers = re.findall(_NUMBER, text)
        if numbers and not re.sub(_NUMBER, "", text).strip("[](), \n"):
            values += (float(number.replace("_", "")) for number in numbers)
        else:
            values.append(text)
    return tuple(values)
