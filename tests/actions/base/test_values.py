import pytest


@pytest.mark.parametrize("proof", ["", 'proof.output = "hello"'], ids=["plain", "with a driver"])
def test_a_run_can_do_without_a_deadline(machine, proof):
    machine.configure('[defaults]\ntimeout = "1h"')
    machine.action("long", "echo hello", f'timeout = "never"\n{proof}')
    assert machine.run("run", "long", "--wait").returncode == 0
    assert machine.run("exec", "--timeout", "never", "true").returncode == 0
    for number in "12":
        assert machine.record(number).items() >= {("deadline_at", None), ("timeout_seconds", None)}
