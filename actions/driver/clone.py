"""Makes a clone that reads another repository's objects and settings, and can write to neither.

A linked worktree would share the stash, the branches and the settings, which one careless command
of a worker could lose. A clone has its own, and starts with copies of the refs and the hooks.
"""

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from actions.base.errors import GitError
from actions.base.git import HEADS, commit_named, git, git_path, gitlinks, lacking

_SHARED_REFS = (HEADS, "refs/remotes/", "refs/tags/")
_COPIED = ("hooks", "info", "shallow")
_FETCH = "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"
_FETCH_SETTINGS = ("protocol.file.allow=always", "gc.auto=0", "maintenance.auto=false")


def make(repository: Path, path: Path, borrowing_from: Sequence[Path] = ()) -> None:
    """Make the clone, with no file checked out. It also sees the objects of `borrowing_from`."""
    asked = "rev-parse", "--show-object-format", "--git-common-dir"
    hashing, _, common_dir = git(repository, *asked).partition("\n")
    common, own = (repository / common_dir).resolve(), path / ".git"
    path.mkdir(parents=True, exist_ok=True)
    git(path, "init", "--quiet", "--template=", f"--object-format={hashing}")
    stores = [common / "objects", *(git_path(other, "objects") for other in borrowing_from)]
    (own / "objects/info/alternates").write_bytes(b"".join(bytes(s) + b"\n" for s in stores))
    for name in _COPIED:
        with suppress(FileNotFoundError, shutil.Error):  # A hook may be a link to nothing.
            (shutil.copytree if (common / name).is_dir() else shutil.copy)(
                common / name, own / name
            )
    _inherit_the_settings(repository, common, path)
    refs, symbolic = _refs(repository)
    set_refs(path, refs)
    for name, target in symbolic.items():
        git(path, "symbolic-ref", name, target)


def fill_submodules(repository: Path, path: Path) -> None:
    """Check out each submodule at its staged commit, as far as the repository has it on disk."""
    for name, commit in gitlinks(path).items():
        source, target = repository / name, path / name
        if not (target / ".git").exists():
            if not (source / ".git").exists() or lacking(source, [commit]):
                continue
            make(source, target)
            git(target, "checkout", "--quiet", "--detach", commit)
        elif commit_named(target, "HEAD") != commit:
            with suppress(GitError):  # Work that is in the way stays.
                git(target, "checkout", "--quiet", "--detach", commit)
        fill_submodules(source, target)


def refs_of(repository: Path) -> dict[str, str]:
    """The branches, tags and remote branches, each with its object."""
    return _refs(repository)[0]


def set_refs(path: Path, refs: Mapping[str, str]) -> None:
    updates = "".join(f"update {name} {target}\n" for name, target in refs.items())
    git(path, "update-ref", "--stdin", settings=["core.logAllRefUpdates=false"], stdin=updates)


def send(path: Path, repository: Path, *refspecs: str) -> None:
    """Have the repository fetch from its clone. A ref with no destination brings only objects."""
    git(repository, *_FETCH, str(path), *refspecs, settings=_FETCH_SETTINGS)


def _refs(repository: Path) -> tuple[dict[str, str], dict[str, str]]:
    form = "--format=%(refname) %(objectname) %(symref)"
    rows = git(repository, "for-each-ref", form, *_SHARED_REFS).split("\n")
    refs = [row.split(" ") for row in rows if row]
    plain = {name: target for name, target, symbolic in refs if not symbolic}
    return plain, {name: symbolic for name, _, symbolic in refs if symbolic}


def _inherit_the_settings(repository: Path, common: Path, path: Path) -> None:
    """Include the repository's settings ahead of the clone's own, which `git config` writes.

    Before them come the user's files that an `includeIf` applies only in the repository's folder.
    """
    read_anyway = _users_files(path)
    files = [*(f for f in _users_files(repository) if f not in read_anyway), str(common / "config")]
    head = f"[lfs]\n\tstorage = {_quoted(str(common / 'lfs'))}\n[include]\n"
    head += "".join(f"\tpath = {_quoted(file)}\n" for file in files)
    config = path / ".git/config"
    config.write_bytes(
        os.fsencode(head) + config.read_bytes() + b"[core]\n\tsparseCheckout = false\n"
    )


def _users_files(repository: Path) -> list[str]:
    asked = "config", "-z", "--list", "--name-only", "--show-scope", "--show-origin"
    fields = git(repository, *asked).split("\0")
    origins = zip(fields[0::3], fields[1::3], strict=False)
    return [*dict.fromkeys(o.removeprefix("file:") for scope, o in origins if scope == "global")]


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
