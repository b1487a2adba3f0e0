"""Data through `exec`, as a shell passes it."""

import gzip
import random
import subprocess

import pytest


def shell(machine, line):
    options = {"env": machine.env, "cwd": machine.home, "stdin": subprocess.DEVNULL}
    return subprocess.run(["sh", "-c", line], capture_output=True, timeout=60, **options)


def test_a_piped_worker_has_stdin_and_stdout_untouched_and_only_stderr_is_kept(machine):
    machine.configure(top="transcript_limit = 2000")
    (machine.home / "rows").write_bytes(rows := random.Random(1).randbytes(3_000_000))
    line = "cat rows | runvigil exec --pipe -- sh -c 'gzip; echo packed >&2; exit 3' > db.gz"
    done = shell(machine, line)
    assert gzip.decompress((machine.home / "db.gz").read_bytes()) == rows
    assert (done.returncode, done.stderr.splitlines()[0]) == (3, b"packed")
    assert machine.transcript(machine.record(1)) == b"packed\n"


def test_no_keeper_holds_a_pipe_open(machine):
    leftover = "sleep 600 <&- >&- &"
    done = shell(machine, f"yes | runvigil exec --pipe -- sh -c 'head -1; {leftover}' | cat")
    assert (done.stdout, done.stderr) == (b"y\n", b"")


def test_a_closed_stdin_is_piped_as_an_empty_one(machine):
    assert shell(machine, "runvigil exec --pipe -- wc -c <&-").stdout.strip() == b"0"


@pytest.mark.parametrize("flag", ["--detach", "--json", "--prompt-template=task"])
def test_a_flag_that_needs_the_same_stream_is_refused(machine, flag):
    done = machine.run("exec", "--pipe", flag, "--", "cat")
    assert (done.returncode, machine.run_ids()) == (2, [])
    assert flag.partition("=")[0] in done.stderr


@pytest.mark.parametrize(
    ("line", "lines"),
    [
        ("echo rows | runvigil exec -- gzip > db.gz", 1),
        ("runvigil exec -- cat < runvigil.toml", 1),
        ("(until [ -e a ]; do sleep .1; done; echo; touch b) | runvigil exec -- ./slow", 1),
        ("runvigil exec -- gzip -c runvigil.toml | cat", 1),
        ("runvigil exec -- gzip -c runvigil.toml > /dev/null", 0),
        (r"true | runvigil exec -- printf 'caf\351 \033[1m世界\n' > out", 0),
    ],
)
def test_data_that_needs_the_flag_gets_one_line_that_names_it(machine, line, lines):
    (machine.home / "slow").write_text("#!/bin/sh\ntouch a; until [ -e b ]; do sleep .1; done")
    (machine.home / "slow").chmod(0o755)
    done = shell(machine, line)
    assert (done.returncode, done.stderr.count(b"\n"), done.stderr.count(b"--pipe")) == (
        0,
        lines,
        lines,
    )
