import glob
import os
import signal
from itertools import pairwise
from unittest.mock import patch

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from actions.base import snapshot
from actions.driver.search import Search
from tests.rig.machine import is_running, until, wait_for
from tests.rig.running import ended, finish, start


@pytest.mark.parametrize(
    ("script", "proof", "reason"),
    [
        ("true", "files = ['report.txt']", "report.txt was not written during this run"),
        ("chmod 600 report.txt", "files = ['*.txt']", "*.txt was not written during this run"),
        (": > report.txt", "files = ['report.txt']", "report.txt is empty"),
        ("date > a.tar; mkdir b.zip", "files = ['*.tar', '*.zip']", "no file matches *.zip"),
        ("true", "files = ['~/out/*.tar']", "no file matches *.tar"),
        ("echo nothing saved", r"output = 'id \d+'", r"the output has no match for id \d+"),
        (r"printf 'id\n3 errors\n'", r"output = 'id\s+\d'", r"the output has no match for id\s+\d"),
        ("true", "command = ['sh', '-c', 'exit 4']", "proof command sh failed: exit 4"),
        ("true", "command = ['./verify.sh']", "proof command not found: verify.sh"),
    ],
)
async def test_exit_0_without_proof_fails_and_names_what_is_missing(
    machine, app, script, proof, reason
):
    (machine.home / "report.txt").write_text("yesterday's")
    machine.action("job", script, f"proof.{proof}")
    run = await finish(app, "job")
    assert (run.state, run.exit_code, run.failure_reason) == ("failed", 0, f"no proof: {reason}")


@pytest.mark.parametrize(
    ("script", "proof", "artifact"),
    [
        ("date > new.tar; touch -t 200101010000 new.tar", "files = ['*.tar']", "new.tar"),
        ("date > {target}.tar", "files = ['{target}.tar']", "db.tar"),
        (r"printf 'ok: id \033[1m42\033[0m'", r"output = 'id \d+'", "id 42"),
        ("echo checked >&2", "command = ['true']", "verified by true"),
    ],
)
async def test_what_was_proved_becomes_the_artifact(machine, app, script, proof, artifact):
    (machine.home / "old.tar").write_text("yesterday's")
    machine.action("job", script, f"choices.target = ['db']\nproof.{proof}")
    run = await finish(app, "job", "db")
    assert (run.state, run.artifact) == ("completed", artifact)


async def test_output_that_the_transcript_cut_out_still_counts_as_proof(machine, app):
    machine.configure(top="transcript_limit = 2000")
    machine.action("job", "seq 20000; echo snapshot saved; seq 20000", "proof.output = 'snap.*'")
    run = await finish(app, "job")
    assert run.artifact == "snapshot saved"
    assert b"snapshot" not in app.folder(run).transcript.read_bytes()


def test_a_match_is_not_cut_short_where_a_read_ends():
    search = Search(r"pull/\d+")
    for piece in (b"see pull/1", b"23", b"4 now", b""):
        search.feed(piece)
    assert search.match == "pull/1234"


def found(pattern, output, cuts=()):
    search = Search(pattern)
    for begin, end in pairwise(
        sorted({0, *(cut for cut in cuts if cut < len(output)), len(output)})
    ):
        search.feed(output[begin:end])
    search.feed(b"")
    return search.match


PIECES = [b"up", b"1", b"23", b" ", b"\n", b"\r", b"\x1b[1m", "é".encode(), b"\xc3", b"x" * 9]


@settings(max_examples=500)
@given(
    st.sampled_from([r"up\s+\d+", r"^up", r"\d$", r"\A\d+\Z", r"(?s)up.*", r"é\d", r"[^x]{3}"]),
    st.lists(st.sampled_from(PIECES), min_size=5, max_size=40).map(b"".join),
    st.sets(st.integers(0, 150)),
    st.sampled_from([8, 1000]),
)
def test_how_output_is_cut_into_reads_never_changes_the_match(pattern, output, cuts, step):
    with patch.multiple("actions.driver.search", _STEP=step, _CONTEXT=2):
        at_once = found(pattern, output)
        assert found(pattern, output, cuts) == at_once
        assert found(pattern, output, range(len(output))) == at_once


@pytest.mark.parametrize("place", [n * 2**16 + off for n in (1, 2, 3) for off in (-5, -2, 0, 1024)])
def test_a_very_long_line_has_no_edges_within_it(place):
    line = b"." * place + b"id 12345" + b"." * 200_000
    assert found(r"id \d+", line) == "id 12345"
    assert found(r"^id|\d$|^\.+$", line) is None


@pytest.mark.parametrize(
    "pattern",
    ["**", "**/*.tgz", "a/**", "*/**/b/*", "**/b/**/*.tgz", "./a/../*.tgz", "a/", "{}/**/?.tgz"],
)
def test_files_are_matched_as_glob_matches_them(tmp_path, pattern):
    cwd = tmp_path / "cwd"
    for name in ("x.tgz", ".h/y.tgz", "a/b/c/z.tgz", "a/b/n.txt", "a/[b]/w.tgz", "../far/v.tgz"):
        (cwd / name).parent.mkdir(parents=True, exist_ok=True)
        (cwd / name).touch()
    (cwd / "a/link").symlink_to(tmp_path / "far")
    (cwd / "broken.tgz").symlink_to("broken.tgz")
    pattern = pattern.format(cwd)
    matches = glob.glob(pattern, root_dir=cwd, recursive=True, include_hidden=True)
    assert set(snapshot.of_glob(pattern, cwd)) == {m for m in matches if (cwd / m).is_file()}


async def test_links_in_a_circle_hold_nothing_up(machine, app):
    for folder, others in {"a": "bc", "b": "ac", "c": "ab"}.items():
        (machine.home / folder).mkdir()
        for name, target in {"up": "..", "self": ".", **{o: f"../{o}" for o in others}}.items():
            (machine.home / folder / name).symlink_to(target)
    (machine.home / "c/old.tgz").write_text("yesterday's")
    machine.action("job", "ln -s c 0; date > b/new.tgz", "proof.files = ['**/*.tgz']")
    assert (await finish(app, "job")).artifact == "b/new.tgz"


@pytest.mark.parametrize("kind", ["command", "steps"])
async def test_nothing_that_grows_with_the_files_stays_after_a_completed_run(machine, app, kind):
    (machine.home / "out").mkdir()
    for n in range(2000):
        (machine.home / f"out/{n}.txt").touch()
    keys = "cwd = 'out'\nproof = { files = ['*.txt'], only_paths = ['new.txt'] }"
    machine.configure(f"[actions.steps]\nsteps = ['command']\n{keys}")
    machine.action("command", "date > new.txt", keys)
    assert (await finish(app, kind)).state == "completed"
    kept = [path for path in (machine.state / "runs").rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in kept) < 20_000


async def test_a_failed_worker_keeps_its_own_reason_and_is_not_proved(machine, app):
    machine.action("job", "exit 3", "proof.command = ['touch', 'checked']")
    run = await finish(app, "job")
    assert (run.exit_code, run.failure_reason) == (3, "exit 3")
    assert not (machine.home / "checked").exists()


async def test_the_proof_command_has_a_deadline(machine, app):
    machine.action("job", "true", "proof = { command = ['sleep', '600'], timeout = 0.2 }")
    run = await finish(app, "job")
    assert run.failure_reason == "no proof: proof command sleep passed its 0.2 s deadline"
    assert machine.workers() == []


async def test_a_cancelled_worker_is_heard_to_the_end_and_is_not_proved(machine, app):
    script = "trap 'echo last words; exit 0' TERM; touch ready; sleep 600 & wait"
    machine.action("job", script, "proof = { output = 'words', command = ['touch', 'checked'] }")
    run = await start(app, "job")
    wait_for((machine.home / "ready").exists)
    await app.runner.cancel(run, "a test")
    assert (await ended(app, run)).state == "cancelled"
    assert app.folder(run).transcript.read_text() == "last words\n"
    assert not (machine.home / "checked").exists()


async def test_the_pid_is_the_workers_and_a_killed_driver_takes_it_along(machine, app):
    machine.action("job", f"echo $$; {until('never')}", "proof.files = ['x']")
    run = await start(app, "job")
    worker = int(wait_for(app.folder(run).transcript.read_text))
    wait_for(lambda: machine.record("job-1")["pid"] == worker)
    os.kill(psutil.Process(worker).ppid(), signal.SIGKILL)
    assert (await ended(app, run)).failure_reason.startswith("its driver was killed by SIGKILL")
    assert not is_running(worker)
