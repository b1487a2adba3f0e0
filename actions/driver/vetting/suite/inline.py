"""Puts the base's tests back into source files that hold their own, in Rust and in Python."""

import ast
import os
import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

_Spans = dict[str, slice]
"""Where a file's tests are, by a name that stays the same when they are edited or moved."""

_RUST_TOKEN = re.compile(
    r"""//.* | /\*[\s\S]*?\*/ | \bb?r(\#*)"[\s\S]*?"\1 | "(?:\\[\s\S]|[^"\\])*"
    | '(?:\\[^']+|\\'|[^'\\])'""",
    re.VERBOSE,
)
_RUST_ITEM = re.compile(
    r"""(?P<attributes>(?:\#\[[^]]*\]\s*)+)(?:pub(?:\([^)]*\))?\s+)?(?:async\s+)?
    (?P<name>(?:mod|fn|struct|enum|const|static|trait|type)\s+\w+|(?:use|impl)\b[^;{]*)""",
    re.VERBOSE,
)
_RUST_TEST = re.compile(r"#\[(cfg\((all\()?test\b|(\w+::)*test\b)")
_EXAMPLE = re.compile(r">>>.*(?:\n[ \t]*\S.*)*")

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def rust_restored(base: str, head: str) -> str:
    """The branch's file with the base's `#[cfg(test)]` items and `#[test]` functions."""
    return _spliced(base, _rust_tests(base), head, _rust_tests(head))


def python_restored(base: str, head: str) -> str:
    """The branch's file with the base's test functions and classes. Of tests alone, the base's."""
    old, new = _Python(base), _Python(head)
    if old.holds_only_tests():
        return base
    return _spliced(base, old.tests(), head, new.tests()) if new.is_valid else head


def doctests_restored(base: str, head: str) -> str:
    """The branch's file with those of the base's docstrings whose examples it changed."""
    old, new = _Python(base), _Python(head)
    examples = {name: base[span] for name, span in old.docstrings() if ">>>" in base[span]}
    for name, span in sorted(new.docstrings(), key=lambda found: -found[1].start):
        if name in examples and _EXAMPLE.findall(examples[name]) != _EXAMPLE.findall(head[span]):
            indent = head[head.rfind("\n", 0, span.start) + 1 : span.start]
            after = "" if head[span] else f"\n{indent}" if not indent.strip() else "; "
            head = head[: span.start] + examples[name] + after + head[span.stop :]
    return head


def _spliced(base: str, old: _Spans, head: str, new: _Spans) -> str:
    """Replace each test where it stands, drop the new ones, and add the missing ones at the end."""
    pieces, position = [], 0
    for name, span in new.items():
        before = head[position : span.start]
        pieces += [before, base[old[name]]] if name in old else [before.rstrip()]
        position = span.stop
    pieces.append(head[position:])
    pieces += [f"\n{base[span]}\n" for name, span in old.items() if name not in new]
    return "".join(pieces)


def _rust_tests(text: str) -> _Spans:
    code = _RUST_TOKEN.sub(lambda token: " " * len(token[0]), text)
    spans: _Spans = {}
    seen: Counter[str] = Counter()
    end = 0
    for item in _RUST_ITEM.finditer(code):
        if item.start() >= end and _RUST_TEST.search(item["attributes"]):
            seen[name := " ".join(item["name"].split())] += 1
            end = _end_of_item(code, item.end(), at_semicolon=name.startswith(("use", "const")))
            spans[f"{name} {seen[name]}"] = slice(item.start(), end)
    return spans


def _end_of_item(code: str, start: int, *, at_semicolon: bool) -> int:
    depth = 0
    for mark in re.compile(r"[][{}();]").finditer(code, start):
        depth += (mark[0] in "[{(") - (mark[0] in "]})")
        if depth == 0 and mark[0] in (";" if at_semicolon else ";}"):
            return mark.end()
    return len(code)


class _Python:
    def __init__(self, text: str) -> None:
        self._lines = re.findall(r".*\n|.+", text)
        self._starts = [0, *accumulate(map(len, self._lines))]
        self.is_valid = True
        try:
            self._module = ast.parse(os.fsencode(text))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            self._module, self.is_valid = ast.parse(""), False
        self._definitions = [node for node in self._module.body if isinstance(node, _Definition)]

    def holds_only_tests(self) -> bool:
        public = [node for node in self._definitions if not node.name.startswith("_")]
        return bool(self.tests()) and all(_is_a_test(n) or n.decorator_list for n in public)

    def tests(self) -> _Spans:
        return {
            node.name: slice(
                self._starts[min(part.lineno for part in (node, *node.decorator_list)) - 1],
                self._span(node).stop,
            )
            for node in filter(_is_a_test, self._definitions)
        }

    def docstrings(
        self, node: ast.Module | _Definition | None = None, name: str = ""
    ) -> Iterator[tuple[str, slice]]:
        """Where each docstring is, or would be."""
        node = node or self._module
        for first in node.body[:1]:
            span = self._span(first)
            if ast.get_docstring(node) is not None:
                yield name, span
            elif not getattr(first, "decorator_list", None):
                yield name, slice(span.start, span.start)
        seen: Counter[str] = Counter()
        for inner in node.body:
            if isinstance(inner, _Definition):
                seen[inner.name] += 1
                yield from self.docstrings(inner, f"{name}.{inner.name} {seen[inner.name]}")

    def _span(self, node: ast.stmt) -> slice:
        start = self._offset(node.lineno, node.col_offset)
        return slice(start, self._offset(node.end_lineno or 1, node.end_col_offset or 0))

    def _offset(self, line: int, column: int) -> int:
        """Python counts columns in bytes, and not the byte order mark."""
        text = "".join(self._lines[line - 1 : line])
        before = os.fsencode(text)[: column + 3 * text.startswith("\ufeff")]
        return self._starts[min(line - 1, len(self._lines))] + len(os.fsdecode(before))


def _is_a_test(node: _Definition) -> bool:
    bases = map(ast.unparse, getattr(node, "bases", ()))
    return node.name.startswith(("test", "Test")) or any("TestCase" in base for base in bases)
