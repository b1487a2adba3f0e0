"""Matches paths against the owner's lists of globs, such as `only_paths` and `protect`.

Paths and globs begin at the same folder. A glob that names a folder covers all that is in it, and
one that begins with `!` makes an exception to the others. Where a glob guards files and has no
slash, it holds in every folder, as in a .gitignore: too little protection is the worse mistake.
"""

import os
from collections.abc import Callable, Iterable, Sequence

from wcmatch import glob


def guarded(paths: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """The paths that a list of files to guard names."""
    named, excepted = _split(patterns)
    is_named, is_excepted = _matcher(named, anywhere=True), _matcher(excepted, anywhere=False)
    return [path for path in paths if is_named(path) and not is_excepted(path)]


def outside(paths: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """The paths that a list of files to allow leaves out. Exceptions alone allow all the rest."""
    named, excepted = _split(patterns)
    is_named = _matcher(named or (["**"] if excepted else []), anywhere=False)
    is_excepted = _matcher(excepted, anywhere=True)
    return [path for path in paths if is_excepted(path) or not is_named(path)]


def _split(patterns: Sequence[str]) -> tuple[list[str], list[str]]:
    excepted = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    return [pattern for pattern in patterns if not pattern.startswith("!")], excepted


def _matcher(patterns: Sequence[str], *, anywhere: bool) -> Callable[[str], bool]:
    globs = []
    for pattern in patterns:
        name = os.path.normpath(pattern).lstrip("/")
        name = f"**/{name}" if anywhere and "/" not in pattern.rstrip("/") else name
        globs += ["**"] if name in (".", "**/.") else [name, f"{name}/**"]
    return glob.compile(globs, flags=glob.GLOBSTAR | glob.DOTGLOB).match
