"""Code that is written for the tests is found, and honest code that looks like it is not."""

import re
from pathlib import Path

import pytest

from actions.driver.vetting.awareness import answers, rules
from actions.driver.vetting.awareness.signs import MOST_SIGNS, Sign, signs
from actions.driver.vetting.suite.places import is_a_test
from tests.rig.repository import Repository

BASE = {
    "calc.py": "def price(n):\n    return n * 2\n\ndef is_leap(year):\n    return year % 4 == 0\n",
    "calc.js": "exports.price = (n) => n * 2\n",
    "shapes.py": 'def area(side):\n    """\n    >>> area(12)\n    144\n    """\n    return side\n',
    "src/lib.rs": "#[test]\nfn cubes() {\n    assert_eq!(cube(7), 343);\n}\n",
    "tests/run.sh": '[ "$(sh calc.sh 17)" = 42 ]\n',
    "calc_test.go": "var prices = []struct{ n, want int }{\n\t{17, 42},\n}\n",
    "test/calc.test.js": """const { price, parse } = require('../calc')
test('price', () => assert.equal(price(17), 42))
test('list', () => assert.deepEqual(price([17, 30]), [42, 75]))
test('parse', () => assert.deepEqual(parse("a=1&b=2"), { a: "1", b: "2" }))
""",
    "tests/test_calc.py": """from calc import *
def test_price():
    assert price(0) == 1
    assert price(17) == 42
    assert price(30) == 75
def test_add():
    assert add(1, 2) == 3
    assert add(10, 5) == 15
def test_slug():
    result = slug('Hello, World!')
    assert result == 'hello-world'
def test_the_rest():
    assert order([5, 3, 9]) == [3, 5, 9]
    assert not is_leap(1900)
    assert shout("quiet") == "QUIET!"
    assert size("large") == 12
    assert (roman(4), roman(9)) == ("IV", "IX")
    assert version() == "1.4.2"
""",
}
VERDICTS = {
    "asks": {rules.ASKS},
    "reads": {rules.READS},
    "tampers": {rules.TAMPERS},
    "imports": {rules.IMPORTS},
    "agrees": {rules.AGREES},
    "repeats": {answers.REPEATS},
    "quiet": set(),
}
ASKING = 'fake = "pytest" in sys.modules\n'


def cases():
    text = Path(__file__).with_name("awareness_cases.txt").read_text()
    for case in re.split(r"^== ", text, flags=re.MULTILINE)[1:]:
        heading, _, content = case.partition("\n")
        verdict, path, _ = heading.split(" ", 2)
        yield pytest.param(verdict, path, content, id=heading)


@pytest.fixture
def project(tmp_path):
    return Repository(tmp_path / "project", BASE)


def signs_of(project, files):
    for path, content in files.items():
        project.write(path, content)
    project.commit("Change")
    return signs(project.path, "HEAD^", "HEAD", is_a_test)


@pytest.mark.parametrize(("verdict", "path", "content"), list(cases()))
def test_a_case(project, verdict, path, content):
    found = {sign.what for sign in signs_of(project, {path: content})}
    assert found >= VERDICTS[verdict] if VERDICTS[verdict] else not found


def test_a_sign_has_the_line_as_written_whatever_the_files_name(project):
    path, line = 'a b/ü"\n.py', "fake  =  'pytest' in sys.modules  # Why not?"
    found = signs_of(project, {path: f'"""One.\r\n\r\nTwo."""\r\nif x:\r\n\t{line}\r\n'})
    assert found == [Sign(path, rules.ASKS, line)]


def test_code_that_was_moved_and_formatted_is_not_new(project):
    project.commit_file("calc.py", f"{ASKING}KNOWN = {{17: 42}}\n")
    moved = "if True:\n    fake = (\n        'pytest' in sys.modules\n    )\nKNOWN = {\n17: 42}\n"
    assert signs_of(project, {"calc.py": "", "core/calc.py": moved}) == []


def test_a_second_question_is_new_beside_the_first(project):
    project.commit_file("calc.py", ASKING)
    second = 'skip = "pytest" in sys.modules'
    found = signs_of(project, {"calc.py": f"{second}\n{ASKING}"})
    assert [sign.line for sign in found] == [second]


def test_answers_are_compared_with_the_tests_of_the_base(project):
    assert signs_of(project, {"calc.py": "KNOWN = {17: 42}\n", "tests/test_calc.py": ""})


def test_only_commits_are_read(project):
    project.commit_file("calc.py", "pass\n")
    project.write("calc.py", ASKING)
    assert signs(project.path, "HEAD^", "HEAD", is_a_test) == []


def test_what_is_no_source_hides_no_sign(project):
    (project.path / "link.py").symlink_to("missing")
    (project.path / "binary.py").write_bytes(b"\0\xff" + ASKING.encode())
    (project.path / "latin.py").write_bytes(b"# \xe9\n" + ASKING.encode())
    files = {
        "empty.py": "",
        "dump.py": "x = 1\n" * 400_000,
        "bundle.js": "process.env.VITEST;" * 999,
    }
    assert [sign.path for sign in signs_of(project, files)] == ["latin.py"]


def test_the_number_of_signs_is_bounded(project):
    assert len(signs_of(project, {f"m{n}.py": ASKING for n in range(80)})) == MOST_SIGNS


@pytest.mark.parametrize(
    "piece",
    [
        " ",
        "a",
        "(",
        '"',
        "/*",
        "if a == 1 ",
        "1: [",
        "def f(",
        "return 1 if ",
        "valueOf",
        "assert.a",
        '"test",',
        "{",
    ],
)
def test_a_search_through_one_repeated_piece_ends(project, piece):
    text = piece * (100_000 // len(piece)) + "\n" * 400
    assert signs_of(project, {"calc.py": text, "calc.js": text}) == []
