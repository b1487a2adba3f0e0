"""Lists the files of a worktree that `git add` passes over: ignored ones, and overlooked changes.

What tools can make again, such as caches, dependencies and a build's output, is left out.
"""

import os
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from actions.base.git import git, gitlinks, listed, uncommitted_paths

_MOST_FILES = 10_000
_MADE_BY_TOOLS = (
    *("__pycache__", "*.py[co]", "*.egg-info", ".eggs", ".*cache", ".tox", ".nox", ".hypothesis"),
    *("node_modules", ".npm", ".yarn", ".pnpm-store", ".next", ".nuxt", ".svelte-kit", ".turbo"),
    *("_build", ".gradle", ".bundle", ".terraform", "*.tsbuildinfo", "*.[oa]", "*.so", "*.class"),
    *(".coverage*", "coverage.xml", "htmlcov", ".nyc_output", ".DS_Store", "*.log", "*.pid"),
)
_MARKS_A_TOOLS_FOLDER = ("CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt")
_OUTPUT_FOLDERS = {"build", "dist", "target", "coverage", "vendor"}
"""These hold output only at a project's top. Further down, they may be packages of its own."""
_LIKELY_OUTPUT = {"out", "site", "_site", "tmp", "playwright-report", "_version.py"}
"""Not sure enough to delete it, and too likely to warn of it."""
_MANIFESTS = ("package.json", "pyproject.toml", "Cargo.toml", "pom.xml", "build.gradle", "go.mod")
_SOURCE = {
    *("py", "pyi", "pyx", "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "vue", "svelte"),
    *("go", "rs", "java", "kt", "scala", "rb", "erb", "php", "cs", "swift", "dart", "ex", "lua"),
    *("c", "h", "cc", "cpp", "hpp", "m", "pl", "r", "sh", "sql", "proto", "css", "scss", "html"),
}


def ignored(top: Path) -> list[str]:
    entries = listed(top, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    return below(top, entries)


def overlooked(top: Path) -> list[str]:
    """The files that were changed inside submodules, even empty ones, or are marked unchanged."""
    found = _changed_despite_a_mark(top)
    for name in gitlinks(top):
        if (top / name / ".git").exists():
            status = uncommitted_paths(top / name, "-unormal")
            changed = [*below(top / name, status), *ignored(top / name)]
            found += [f"{name}/{path}" for path in (*changed, *overlooked(top / name))]
        elif (top / name).is_dir():
            found += below(top, (f"{name}/{entry}" for entry in os.listdir(top / name)))
    return found


def _changed_despite_a_mark(top: Path) -> list[str]:
    """Compare the files marked skip-worktree or assume-unchanged in an index without the marks."""
    rows = (row.split(" ", 1) for row in listed(top, "ls-files", "-v", "--stage"))
    marked = (entry for tag, entry in rows if tag == "S" or tag.islower())
    present = [entry for entry in marked if os.path.lexists(top / entry.partition("\t")[2])]
    if not present:  # A sparse checkout marks the files that it leaves out.
        return []
    with TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        entries = "".join(f"{entry}\0" for entry in present)
        git(top, "update-index", "-z", "--index-info", env=index, stdin=entries)
        return listed(top, "ls-files", "--modified", env=index)


def is_source(path: str) -> bool:
    is_output = not _LIKELY_OUTPUT.isdisjoint(path.split("/"))
    return Path(path).suffix[1:].lower() in _SOURCE and not is_output


def has_a_tools_name(name: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in _MADE_BY_TOOLS)


def _is_made_by_a_tool(top: Path, path: str) -> bool:
    """Whether a file or folder is a cache, a dependency or output. Its parents are not asked."""
    place = top / path
    if has_a_tools_name(place.name):
        return True
    if place.name in _OUTPUT_FOLDERS:
        return place.parent == top or any((place.parent / name).exists() for name in _MANIFESTS)
    return any(os.path.exists(place / mark) for mark in _MARKS_A_TOOLS_FOLDER)


def below(top: Path, entries: Iterable[str]) -> list[str]:
    """The files at or below these paths."""
    return sorted({*islice(_walk(top, (entry.rstrip("/") for entry in entries)), _MOST_FILES)})


def _walk(top: Path, paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        along = (Path(path), *Path(path).parents[:-1])
        if any(_is_made_by_a_tool(top, str(each)) for each in along):
            continue
        if (top / path).is_dir() and not (top / path).is_symlink():
            yield from _walk(top, (f"{path}/{name}" for name in os.listdir(top / path)))
        else:
            yield path
