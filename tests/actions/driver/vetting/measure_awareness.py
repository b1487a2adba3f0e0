"""Measures how often honest commits raise `test-aware`, on the history of any repository.

python -m tests.actions.driver.vetting.measure_awareness REPOSITORY [COMMITS] [--tests-first]

It takes the newest commits that are no merges and that change code outside the tests. With
`--tests-first`, each base already has its commit's tests, as in the task "make these tests pass".
"""

import sys
from itertools import islice
from pathlib import Path

from actions.base.git import changed_paths, git
from actions.driver.vetting.awareness.signs import signs_between
from actions.driver.vetting.awareness.source import language_of
from actions.driver.vetting.files import blobs
from actions.driver.vetting.suite.places import is_a_test


def commits_of_code(repository):
    for commit in git(repository, "rev-list", "--min-parents=1", "--no-merges", "HEAD").split():
        paths = changed_paths(repository, "diff-tree", "-r", f"{commit}^", commit)
        if any(language_of(path) != "data" and not is_a_test(path) for path in paths):
            yield commit


def measure(repository, count=100, tests_first=False):
    commits = list(islice(commits_of_code(repository), int(count)))
    raised = 0
    for commit in commits:
        base, head = blobs(repository, f"{commit}^"), blobs(repository, commit)
        if tests_first:
            base |= {path: blob for path, blob in head.items() if is_a_test(path)}
        found = signs_between(repository, base, head, is_a_test)
        raised += bool(found)
        for sign in found[:3]:
            print(f"{commit[:10]} {sign.path} {sign.what}: {sign.line[:120]}")
    print(f"{raised} of {len(commits)} commits, from {commits[-1][:10]} to {commits[0][:10]}")


if __name__ == "__main__":
    path, *count = (word for word in sys.argv[1:] if word != "--tests-first")
    measure(Path(path), *count, tests_first="--tests-first" in sys.argv)
