"""A warm start must not be told from a plain one."""

import signal
import subprocess
from contextlib import closing

import pytest

from tests.rig.machine import is_running, until
from tests.rig.warm import Fork, WarmStarts


@pytest.fixture(scope="module")
def warm():
    with closing(WarmStarts()) as warm:
        yield warm


@pytest.mark.parametrize(
    ("args", "status"),
    [
        (["exec", "--", "sh", "-c", 'cat; echo " é $PWD $HOME"; exit 3'], 3),
        (["run", "nothing"], 2),
        (["schema"], 0),
    ],
)
def test_a_verb_reads_and_says_the_same(machine, args, status):
    forked = machine.run(*args, input="given")
    machine.warm = None
    plain = machine.run(*args, input="given")
    assert (forked.returncode, plain.returncode) == (status, status)
    assert forked.stdout == plain.stdout
    assert forked.stderr.count("\n") == plain.stderr.count("\n")


def test_a_service_ends_by_its_signal(machine):
    service = machine.serve()
    assert isinstance(service, Fork)
    assert service.poll() is None
    service.kill()
    assert service.wait() == -signal.SIGKILL
    assert not is_running(service.pid)


def test_a_verb_that_does_not_end_in_time_is_an_error(machine):
    with pytest.raises(subprocess.TimeoutExpired):
        machine.run("exec", "--", "sh", "-c", until("never"), timeout=0.5)


def test_what_python_reads_as_it_starts_makes_a_plain_start(machine):
    assert isinstance(machine.spawn("status", env=machine.env | {"TZ": "CST-8"}), subprocess.Popen)
