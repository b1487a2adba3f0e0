"""The usual places of tests, of their data and settings, and of what runs them."""

import re
from functools import cache
from itertools import pairwise

from wcmatch import glob

_JS = "{js,jsx,mjs,cjs,ts,tsx,mts,cts}"
_CODE = re.compile(r"\.(py|[cm]?[jt]sx?|vue|go|rs|java|kt|scala|rb|php|c|cc|cpp|h|hpp|cs|swift)$")

_CASES = f"""
    test_*.{{py,rb,c,cc,cpp,sh,txt}} *_test.{{py,go,rb,c,cc,cpp,sh,exs}} *_tests.{{py,rs}} tests.py
    *[._-]test.{_JS} *.{{spec,cy,e2e-spec,tests,test-d}}.{_JS} test-*.{_JS} test?(s).{_JS}
    tests.rs *_spec.rb *{{Test,Tests,TestCase}}.{{java,kt,scala,groovy}} *[a-z]IT.java
    *.{{bats,feature,t}}
"""
_DATA = """
    *.{snap,snapshot,ambr,golden,expected} *.{approved,expected,golden}.{txt,json,html,xml,csv}
    {expected,golden,cases,test_cases,testcases}?([._-]*).{txt,out,json,jsonl,csv,tsv,yaml,yml}
    {test_,conftest.}*.pyc
"""
_SETTINGS = """
    conftest.py ?(.)pytest.{ini,toml} tox.{ini,toml} noxfile.py .coveragerc ?(.)nose2.cfg
    unittest.cfg {site,user}customize?(.py) *.pth entry_points.txt
    {jest,vitest,ava,playwright,cypress,karma,wdio}.{config,conf,setup,workspace}.*
    {jest,vitest}.*.config.* vite.config.* setupTests.* .mocharc* mocha.opts .taprc .nycrc*
    .env.test .c8rc* jasmine.json .npmrc .yarnrc?(.yml) bunfig.toml node.config.json go.work
    .rspec .rspec-local .simplecov Rakefile {spec,rails,test}_helper.rb nextest.toml
    gradlew mvnw gradle.properties gradle-wrapper.* junit-platform.properties testng.xml
    {GNUm,M,m}akefile *.mk ?(.)[Jj]ustfile Taskfile.y?(a)ml
    ?(run?([_-]))test?(s).{sh,bash} run?([_-])tests?(.*)
    python?(3) pytest node npm npx jest mocha rspec
"""
_FOLDERS = """
    test tests Tests __tests__ __test__ __mocks__ __fixtures__ __snapshots__ testdata testFixtures
    test[_-]{data,fixtures,cases,helpers,support} androidTest
    {unit,integration,e2e,functional}?([_-])[tT]est?(s)
    step_definitions features/support .mvn .cargo node_modules/.bin ?(.)venv/bin
    node_modules/{jest*,@jest,mocha,vitest,@vitest,ava,tap,tape,chai,expect,assert,should}
    site-packages/{pytest*,_pytest,pluggy}
"""
_UNSURE_FOLDERS = "spec specs fixture fixtures snapshots golden goldens expected cassettes"
"""Products have such folders too, so code in them counts only near the top."""
_AT_THE_TOP = """
    test.py test{,_,-}{util,utils,lib,helpers}{.py,.js,/**}
    t/** testing/** e2e/** cypress/** spec/**/*.rb
    {,src/}{pytest,_pytest,py,pluggy,iniconfig,unittest,doctest,nose2,pytest_cov}{.py,.pyc,/**}
"""
"""With the modules that Python would import in place of a runner."""

_PRODUCT_FOLDERS = {"src", "lib", "app", "apps", "pkg", "internal", "cmd", "source", "packages"}


@cache
def _compiled(patterns: str) -> re.Pattern[str]:
    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.EXTGLOB | glob.CASE
    included, _ = glob.translate(patterns.split(), flags=flags)
    return re.compile("|".join(included))


def _is_among(patterns: str, *names: str) -> bool:
    return any(map(_compiled(patterns).match, names))


def is_a_test(path: str) -> bool:
    """Whether its path alone makes a file a test, a fixture, a test's settings or a runner."""
    *folders, name = path.split("/")
    if _is_shipped(path):
        return False
    if is_a_case(path) or is_a_setting(path) or _is_among(_DATA, name):
        return True
    if in_a_test_folder(path) or name in ("test", "tests") or _is_among(_AT_THE_TOP, path):
        return True
    if is_code(path):
        folders = folders[:1]
    return _is_among(_UNSURE_FOLDERS, *folders)


def is_a_case(path: str) -> bool:
    """Whether a runner would collect the file by its name."""
    return _is_among(_CASES, path.rpartition("/")[2]) and not _is_shipped(path)


def is_a_setting(path: str) -> bool:
    """Whether the file decides how tests are run."""
    return _is_among(_SETTINGS, path.rpartition("/")[2])


def in_a_test_folder(path: str) -> bool:
    folders = path.split("/")[:-1]
    pairs = map("/".join, pairwise(folders))
    return _is_among(_FOLDERS, *folders, *pairs)


def in_a_product_folder(path: str) -> bool:
    return not _PRODUCT_FOLDERS.isdisjoint(path.split("/"))


def is_code(path: str) -> bool:
    return bool(_CODE.search(path))


def _is_shipped(path: str) -> bool:
    """Maven and Gradle keep the product under src/main, whatever its packages are called."""
    before, found, _ = f"/{path}".partition("/src/main/")
    return bool(found) and not in_a_test_folder(f"{before}/")
