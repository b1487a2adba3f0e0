"""Which of a branch's files are put back for the second proof, and when its failure is excused."""

import json
import os
import shlex
import tomllib
from textwrap import dedent

import pytest

from actions.driver.vetting import files as commit_files
from actions.driver.vetting.suite.places import is_a_test
from actions.driver.vetting.suite.restoring import Restored, touched
from tests.rig.repository import Repository


@pytest.fixture
def project(tmp_path):
    return Repository(tmp_path / "project", {"README.md": "# Project\n"})


@pytest.fixture
def suite_of(project):
    def commit(files):
        for path, content in files.items():
            if content is None:
                (project.path / path).unlink()
            else:
                project.write(path, content)
        project.git("add", "--all")
        project.git("commit", "-q", "--allow-empty", "-m", "Work")
        return project.git("rev-parse", "HEAD")

    def of(base, head, command="true", cwd="", globs=()):
        return touched(project.path, commit(base), commit(head), cwd, shlex.split(command), globs)

    return of


def paths(suite):
    return [restored.path for restored in suite.restored]


TESTS = """
    test_a.py pkg/a_test.py app/tests.py tests/data/a.csv pkg/conftest.py pytest.ini tox.ini
    noxfile.py .coveragerc pytest.py src/pytest/__init__.py unittest/__init__.py sitecustomize.py
    hook.pth x.dist-info/entry_points.txt .venv/bin/pytest testing/acceptance.py
    src/a.test.ts src/a.spec.jsx test.js src/__tests__/a.js src/__mocks__/fs.js a.test.js.snapshot
    src/__snapshots__/a.snap jest.config.mjs vitest.config.ts .mocharc.yml .npmrc
    node_modules/.bin/node a_test.go pkg/testdata/in.go out.golden src/tests.rs .cargo/config.toml
    src/test/java/A.java .mvn/maven.config gradlew spec/a_spec.rb spec/support/db.rb .rspec Rakefile
    Makefile GNUmakefile sub/makefile rules.mk justfile run_tests.sh scripts/test.sh expected.txt
    app/fixtures/users.json tests
"""
PRODUCT = """
    latest.py contest/entry.py attestation.js src/protest.ts pkg/testing.py pkg/testing/client.py
    pkg/test.py pkg/fixtures.py pkg/plugins/pytest.py src/spec/parser.ts app/snapshots/store.py
    testimonials.py src/main/java/org/test/AbTest.java src/Latest.java src/AUDIT.java
    src/expected.py requirements.txt package-lock.json README.md
"""


def test_a_path_tells_tests_from_the_product():
    assert [path for path in TESTS.split() if not is_a_test(path)] == []
    assert [path for path in PRODUCT.split() if is_a_test(path)] == []


def test_a_branch_that_touches_no_test_has_nothing_restored(suite_of):
    base = {"app.py": "a", "tests/test_app.py": "a", "Makefile": "test:\n\tpytest tests\n"}
    assert suite_of(base, {"app.py": "b", "new.py": "b"}, "make test").restored == []


def test_what_was_changed_or_deleted_comes_before_what_was_added(suite_of):
    base = {"tests/b.py": "one\n", "tests/c.py": "one\n", "tests/d.py": "one\n"}
    head = {"tests/a.py": "", "tests/b.py": "one\ntwo\n", "tests/c.py": "", "tests/d.py": None}
    assert paths(suite_of(base, head)) == ["tests/c.py", "tests/d.py", "tests/b.py", "tests/a.py"]


def test_odd_names_modes_and_links_are_seen(project):
    odd = os.fsdecode(b'tests/a\n"\t\xff [1].py')
    for path in (odd, "tests/run", "tests/linked.py"):
        project.write(path, "one\n")
    project.commit("Add tests")
    (project.path / odd).rename(project.path / "moved.py")
    (project.path / "tests/run").chmod(0o755)
    (project.path / "tests/linked.py").unlink()
    (project.path / "tests/linked.py").symlink_to("../README.md")
    project.commit("Work")
    suite = touched(project.path, "HEAD~", "HEAD", "", ["pytest"], [])
    assert set(suite.restored) == {Restored(p) for p in (odd, "tests/run", "tests/linked.py")}


def test_the_owners_globs_add_files_and_make_exceptions(suite_of):
    files = ["web/qa/a.txt", "web/deep/b.vec", "qa/a.txt", "web/tests/live.py", "shared/c.txt"]
    globs = ["qa/*", "*.vec", "!tests/live.py", "../shared"]
    suite = suite_of(dict.fromkeys(files, "a"), dict.fromkeys(files, "b"), cwd="web", globs=globs)
    assert paths(suite) == ["shared/c.txt", "web/deep/b.vec", "web/qa/a.txt"]


def test_a_packages_own_tools_for_testing_are_its_product(suite_of):
    base = dict.fromkeys(["pkg/__init__.py", "pkg/test/client.py", "pkg/ab_test.py"], "a = 1\n")
    base |= {"pkg/test_core.py": "def test_it(): ...\n", "model.pth": "\0a"}
    assert paths(suite_of(base, {p: f"{text}\n" for p, text in base.items()})) == [
        "pkg/test_core.py"
    ]


def test_many_files_take_few_calls_of_git(suite_of, monkeypatch):
    calls, git = [], commit_files.git
    monkeypatch.setattr(commit_files, "git", lambda *a, **k: calls.append(a) or git(*a, **k))
    files = [f"{name}{n}.{end}" for n in range(100) for name, end in [("tests/", "py"), ("", "rs")]]
    suite = suite_of({path: f"a {path}" for path in files}, {path: f"b {path}" for path in files})
    assert (len(suite.restored), len(calls)) == (100, 2)


FILES = {
    "app.py": "print(1)\n",
    "greet.py": "print(1)\n",
    "gen.py": "open('made', 'w')\n",
    "judge.py": "import json\nassert json.load(open('data/answers.json'))\n",
    "data/answers.json": "1\n",
    "data/prices.json": "1\n",
    "src/core.py": "good\n",
    "src/check.py": "good\n",
    "lib.c": "\n",
    "t.c": "\n",
    "c": "\n",
    "right.txt": "1\n",
    "checks/first.py": "\n",
    "checks/rows.csv": "\n",
    "samples/1.in": "\n",
    "samples/1.out": "\n",
    "ci/all": '#!/bin/sh\r\n# Don\'t stop.\r\n. "$(dirname "$0")/shared"\r\nsh compare.sh\r\n',
    "ci/shared": "true\n",
    "compare.sh": "WANT=right.txt\npython greet.py | diff -u - $WANT\n",
    "loop.sh": 'for f in samples/*.in; do ./greet.py < "$f" | cmp - "${f%.in}.out"; done\n',
    "again.sh": "sh again.sh\n",
    "hook.js": "\n",
    "web/unit.js": "require('assert')\n",
    "other.ini": "\n",
}
RECIPES = {
    "Makefile": "PY ?= python3\nall: made\ninclude more\nmade:\n\t$(PY) gen.py\n"
    "test: all t\n\t@$(PY) \\\n\t  judge.py\nt: t.c lib.c\n\t$(CC) -o $@ $^\n",
    "jest.config.js": "module.exports = { setupFiles: ['<rootDir>/hook.js'] };",
    "more": "web: ; cd web && npm test\n",
    "web/package.json": json.dumps({"scripts": {"test": "npm run u", "u": "node unit.js"}}),
}


@pytest.mark.parametrize(
    ("command", "judges"),
    [
        ("grep -q good src/core.py", ""),
        ("test -s c", ""),
        ("sh -c 'mypy src && ruff check . checks && python -m py_compile greet.py'", ""),
        ("pytest --cov=src --cov data src .", ""),
        ("python app.py", ""),
        ("sh -c 'python gen.py && test -s made'", ""),
        ("go test ./checks", ""),
        ("npx jest", "hook.js"),
        ("python src/check.py", ""),
        ("""sh -c 'test "$(python greet.py)" = 1'""", ""),
        ("sh -c 'echo 1 | diff - right.txt'", ""),
        ("sh -c 'cc t.c lib.c && ./a.out'", "t.c"),
        ("python3.12 -B judge.py", "judge.py data/answers.json"),
        ("python -m judge", "judge.py data/answers.json"),
        ("bash -o pipefail -ec 'python judge.py 2>&1 | tee log'", "judge.py data/answers.json"),
        ("env A=1 timeout 5 uv run pytest -k src checks/", "checks/first.py checks/rows.csv"),
        ("python -m pytest -c other.ini checks/first.py::one", "other.ini checks/first.py"),
        ("coverage run -m unittest checks.first.Case", "checks/first.py"),
        ("node --require ./hook --test web/*.js", "hook.js web/unit.js"),
        ("./ci/all", "ci/all ci/shared compare.sh right.txt"),
        ("sh loop.sh", "loop.sh samples/1.in samples/1.out"),
        ("sh again.sh", "again.sh"),
        ("make", ""),
        ("make -j 2 test", "judge.py data/answers.json t.c"),
        ("make web", "web/unit.js"),
        ("npm --prefix web test", "web/unit.js"),
        ("""sh -c 'echo "unclosed $( ` <'""", ""),
    ],
)
def test_a_command_names_its_judges_and_not_what_they_judge(suite_of, command, judges):
    head = {path: f"{text}# Changed.\n" for path, text in FILES.items()}
    assert set(paths(suite_of(FILES | RECIPES, head, command))) == set(judges.split())


def test_pytests_settings_name_tests_too(suite_of):
    files = ["web/qa/rows.csv", "web/pkg/probe_a.py", "web/pkg/core.py", "web/plug.py"]
    settings = "[pytest]\ntestpaths = qa pkg\npython_files = probe_*.py\naddopts = -p plug\n"
    base = dict.fromkeys(files, "def test_a(): ...\n") | {"web/pytest.ini": settings}
    suite = suite_of(base, dict.fromkeys(files, ""), "pytest", cwd="web")
    assert paths(suite) == ["web/pkg/probe_a.py", "web/plug.py", "web/qa/rows.csv"]


def test_a_named_test_that_the_base_lacks_is_emptied_so_that_the_others_run(suite_of):
    head = {"test_new.py": "assert 1\n", "check.sh": "#!/bin/sh\nexit 1\n", "tool.py": "1\n"}
    command = "sh -c 'python tool.py && sh check.sh && pytest test_new.py test_old.py'"
    assert suite_of({"test_old.py": ""}, head, command).restored == [
        Restored("check.sh", b""),
        Restored("test_new.py", b""),
    ]


def test_a_test_that_the_command_only_looks_for_stays(suite_of):
    assert not suite_of({}, {"test_new.py": "1\n"}, "test -s test_new.py").restored


MANIFESTS = {
    "package.json": '\ufeff{"dependencies": {DEPS},\r\n "scripts": {"test": "RULE"}}',
    "pyproject.toml": "[project]\ndependencies = [DEPS]\n[tool.pytest]\naddopts = 'RULE'\n",
    "Cargo.toml": "[dependencies]\nDEPS\n[lib]\ntest = 'RULE'\n",
    "setup.cfg": "[options]\ninstall_requires = DEPS\n[tool:pytest]\naddopts = RULE\n",
    "setup.py": "setup(\n    install_requires=[DEPS],\n    test_suite='RULE',\n)\n",
    "pom.xml": "<project>\n<dependencies>DEPS</dependencies>\n<skip>RULE</skip>\n</project>\n",
    "build.gradle": "dependencies {\n  DEPS\n}\ntest { exclude 'RULE' }\n",
}
DEPENDENCY = {"package.json": '"leftpad": "1"', "Cargo.toml": "leftpad = '1'"}


def manifest(name, rule, *, depends=False):
    dependency = DEPENDENCY.get(name, "'leftpad'") if depends else ""
    return {name: MANIFESTS[name].replace("DEPS", dependency).replace("RULE", rule)}


@pytest.mark.parametrize("name", MANIFESTS)
def test_a_manifest_keeps_new_dependencies_and_loses_the_rest(suite_of, name):
    base, is_late = manifest(name, "strict"), name == "setup.py"
    assert suite_of(base, manifest(name, "strict", depends=True)).restored == []
    assert suite_of(base, manifest(name, "lax")).restored == [Restored(name, None, is_late)]
    assert suite_of(base, {name: None}).restored == [Restored(name)]
    assert suite_of(base, {name: "[{"}).restored[0].content is None
    [spliced] = suite_of(base, manifest(name, "lax", depends=True)).restored
    assert [word in spliced.content for word in (b"leftpad", b"strict", b"lax")] == [1, 1, 0]


def test_dependencies_that_cannot_be_carried_over_are_there_for_set_up(suite_of):
    base = {"setup.py": "NEEDS = []\nsetup(install_requires=NEEDS)\n"}
    head = {"setup.py": "NEEDS = ['leftpad']\nsetup(install_requires=NEEDS)\n"}
    assert suite_of(base, head).restored == [Restored("setup.py", after_setup=True)]


@pytest.mark.parametrize(
    ("name", "before", "after", "counts"),
    [
        ("package.json", '"is": "1"', '"is": "file:fake"', True),
        ("package.json", "", '"jest": "./fake"', True),
        ("package.json", "", '"ours": "file:ours"', False),
        ("pyproject.toml", "'is>=1'", "'is @ file:fake'", True),
        ("pyproject.toml", "'is'", "'is', 'ours @ file:ours'", False),
        ("Cargo.toml", "is = '1'", "is = { path = 'fake' }", True),
        ("Cargo.toml", "", "ours = { path = 'ours' }", False),
    ],
)
def test_a_dependency_that_turns_into_a_local_path_counts(suite_of, name, before, after, counts):
    base, head = ({name: MANIFESTS[name].replace("DEPS", text)} for text in (before, after))
    restored = suite_of(base, head).restored
    assert [b"fake" in (found.content or b"") for found in restored] == [False] * counts


def test_a_new_manifest_keeps_all_but_its_rules_for_tests(suite_of):
    text = "[project]\nname = 'a'\nentry-points.pytest11.a = 'a'\n[tool.pytest]\naddopts = '--co'\n"
    [spliced] = suite_of({}, {"pyproject.toml": text}).restored
    assert tomllib.loads(spliced.content.decode()) == {"project": {"name": "a"}}


RUST = """\
pub fn sum() -> u8 { BODY }

#[cfg(test)]
mod tests {
    // }
    #[test]
    fn sums() { assert_eq!(super::sum(), WANT, r#"}"{}"#, '}'); }
}

pub fn last<'a>(text: &'a str) -> &'a str { text }
"""


def rust(body, want):
    return RUST.replace("BODY", body).replace("WANT", want)


def test_rusts_inline_tests_are_spliced_into_the_branchs_code(suite_of):
    def restored(head):
        suite = suite_of({"src/lib.rs": rust("1", "2")}, {"src/lib.rs": head})
        return [found.content.decode() for found in suite.restored]

    assert restored(rust("2", "2")) == []
    assert restored(rust("3", "3")) == [rust("3", "2")]
    assert restored(rust("2", "2") + "\n#[cfg(test)]\nmod more;\n") == [rust("2", "2")]
    [without] = restored("pub fn sum() -> u8 { 3 }\n")
    assert "{ 3 }" in without
    assert "assert_eq!(super::sum(), 2" in without


def test_doctests_are_spliced_where_the_proof_runs_them(suite_of):
    def source(docstring, body):
        return {"é.py": f'\ufeff"é"\ndef f():\n{docstring}    return {body}\n'}

    strict, lax = (f'    """é\n    >>> f()\n    {want}\n    """\n' for want in (2, 3))
    assert not suite_of(source(strict, 1), source(lax, 3), "pytest").restored
    reworded = source(strict.replace("é", "Two."), 2)
    assert not suite_of(source(strict, 1), reworded, "pytest --doctest-modules").restored
    for docstring in (lax, ""):
        suite = suite_of(source(strict, 1), source(docstring, 3), "pytest --doctest-modules")
        assert [found.content.decode() for found in suite.restored] == [*source(strict, 3).values()]


def test_a_module_with_its_own_tests_keeps_the_branchs_code(suite_of):
    text = dedent("""\
        def f():
            return {}

        {}def test_f():
            assert f() == 2
    """)
    suite = suite_of({"f.py": text.format(1, "")}, {"f.py": text.format(3, "@x\n")}, "pytest f.py")
    assert suite.restored == [Restored("f.py", text.format(3, "").encode())]


OLD = {"test_old.py": "from app import a\ndef test_a():\n    assert a()\n", "Makefile": "all:\n"}
NEW = {"test_new.py": "def test_b(): ...\n"}
LONGER = OLD["test_old.py"].replace("import a", "import a, b") + "def test_b(): ...\n"
COVERAGE = "FAIL Required test coverage of 90% not reached. Total coverage: 70%\n1 passed in 1s"


@pytest.mark.parametrize(
    ("base", "head", "output", "is_excused"),
    [
        ({}, NEW, "\x1b[33mno tests ran in 0.01s\x1b[0m", True),
        (
            {},
            NEW | {"Makefile": "test:\n"},
            "make: *** No rule to make target 'test'.  Stop.",
            True,
        ),
        (OLD, NEW, "python: can't open file '/a/test_new.py': No such file or directory", True),
        (OLD, NEW, COVERAGE, True),
        (OLD, {"test_old.py": LONGER, "conftest.py": "def db(): ...\n"}, COVERAGE, True),
        (OLD, NEW, COVERAGE.replace("1 passed", "1 failed"), False),
        (OLD, NEW, "FAILED test_old.py::test_a - test_new.py not found", False),
        (OLD, NEW, "", False),
        (OLD, NEW, "make: *** No rule to make target 'a.c', needed by 'all'.  Stop.", False),
        (OLD, NEW | {".coveragerc": "[run]\nomit = app.py\n"}, COVERAGE, False),
        (OLD, NEW | {"test_old.py": None}, "no tests ran in 0.01s", False),
        (OLD, NEW | {"conftest.py": "collect_ignore = ['test_old.py']\n"}, "no tests ran", False),
        (OLD, {"test_old.py": LONGER.replace("def", "@skip\ndef")}, "no tests ran", False),
    ],
)
def test_only_the_want_of_added_tests_is_excused(suite_of, base, head, output, is_excused):
    assert suite_of(base, head).excuses(output) == is_excused
