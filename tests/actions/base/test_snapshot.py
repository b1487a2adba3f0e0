import glob
import os
import subprocess
import sys
from pathlib import Path

import pytest

from actions.base import snapshot


@pytest.fixture
def cwd(tmp_path):
    for name in ("cwd/x", "cwd/.y", "cwd/.h/z", "cwd/a/b/n", "cwd/a/[b]/w", "far/v"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "cwd/a/link").symlink_to(tmp_path / "far")
    (tmp_path / "cwd/broken").symlink_to("nowhere")
    return tmp_path / "cwd"


@pytest.mark.parametrize("hidden", [True, False])
@pytest.mark.parametrize("pattern", ["**", "*/*", ".h/**", "**/.*", "a/[[]b]/**", "x/**", "{}/**"])
def test_files_are_found_as_glob_finds_them(cwd, pattern, hidden):
    pattern = pattern.format(cwd)
    matches = glob.glob(pattern, root_dir=cwd, recursive=True, include_hidden=hidden)
    files = [match for match in matches if not match.endswith("/") and not (cwd / match).is_dir()]
    assert snapshot.find(pattern, cwd, hidden=hidden) == sorted(files)


@pytest.mark.parametrize("pattern", ["*", "*/", "a//*//", "**/b", "**/b/", "**/n/", "{}/a/*"])
def test_folders_are_matched_as_glob_matches_them(cwd, pattern):
    pattern = pattern.format(cwd)
    matches = glob.glob(pattern, root_dir=cwd, recursive=True, include_hidden=True)
    assert {*map(Path, snapshot.matching(pattern, cwd))} == {*map(Path, matches)}


def test_links_and_a_folder_can_be_left_out(cwd):
    found = snapshot.find("**", cwd, links=False, skip=cwd / "a/b")
    assert found == [".h/z", ".y", "a/[b]/w", "broken", "x"]
    assert "x" in snapshot.find("**", cwd, skip=cwd)


def test_the_limit_counts_files_and_not_folders(cwd):
    assert len(snapshot.find("a/**", cwd, most=3)) == 3
    with pytest.raises(snapshot.TooManyFiles):
        snapshot.find("a/**", cwd, most=2)


def test_stamps_are_those_that_0_1_0_stored(cwd):
    paths, x, link = ["x", "broken", "gone"], os.stat(cwd / "x"), os.lstat(cwd / "broken")
    assert snapshot.take(paths, cwd) == {"x": [0, x.st_mtime_ns, x.st_ino]}
    expected = {"x": [0, x.st_ctime_ns], "broken": [7, link.st_ctime_ns]}
    assert snapshot.take(paths, cwd, snapshot.last_change) == expected


def test_it_imports_little():
    script = "import sys, actions.base.snapshot; print(*sys.modules)"
    root = Path(snapshot.__file__).parents[2]
    loaded = subprocess.check_output([sys.executable, "-ES", "-c", script], cwd=root, text=True)
    assert not {"dataclasses", "pathlib", "typing"} & set(loaded.split())
