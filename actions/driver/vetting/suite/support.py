"""Finds the helpers and the data that lie outside the usual places, and that only tests use."""

import re
from collections.abc import Iterable
from itertools import islice
from posixpath import basename, dirname, splitext

from actions.driver.vetting.files import Files
from actions.driver.vetting.suite import places

_MOST_SEARCHES = 50
_A_HELPER = re.compile(r"(?i)(^|/)(\w*helpers?|support|harness|assert(ion)?s?|check(er)?s)\.\w+$")
_ASSERTS = re.compile(r"\b(assert|expect\()")
_A_SAMPLE = re.compile(r"(^|/)(data|samples?|cases)/.*\.(jsonl?|[ct]sv|txt|ya?ml|xml|out)$")


def among(changed: Iterable[str], base: Files) -> set[str]:
    """Those of the changed files that serve the base's tests, or would be imported as one."""
    paths = [*changed]
    names = ((path, name) for path in paths if path in base and (name := _name_of(path, base)))
    used = {
        path for path, name in islice(names, _MOST_SEARCHES) if _only_tests_use(path, name, base)
    }
    return used | {path for path in paths if _is_a_test_of(base, f"{dirname(path)}.py")}


def _name_of(path: str, base: Files) -> str | None:
    """What a test would call the file, if it looks like a helper or a sample."""
    if _A_SAMPLE.search(path):
        return basename(path)
    is_a_helper = _A_HELPER.search(path) and not places.in_a_product_folder(path)
    return splitext(basename(path))[0] if is_a_helper and _ASSERTS.search(base.text(path)) else None


def _only_tests_use(path: str, name: str, base: Files) -> bool:
    users = [file for file in base.mentioning(name) if file != path and places.is_code(file)]
    return bool(users) and all(map(places.is_a_test, users))


def _is_a_test_of(base: Files, path: str) -> bool:
    return path in base and places.is_a_case(path)
