def test_the_tour_runs_the_real_bot_and_leaves_nothing_behind(machine):
    scratch = machine.home / "tmp"
    scratch.mkdir()
    machine.env |= {"TMPDIR": str(scratch), "RUNVIGIL_STATE_DIR": str(machine.state)}
    done = machine.run("demo")
    assert (done.returncode, done.stderr) == (0, "")
    for evidence in (
        "self-test passed",
        "backup-2 completed",
        "deploy-3 failed: exit 3",
        "failure-test passed",
        "1 failing · 0 running",
        "0 newly failed",
    ):
        assert evidence in done.stdout
    assert list(scratch.iterdir()) == []
    assert not machine.state.exists()
    assert machine.api.calls == []


def test_the_demo_can_show_a_cycle_and_says_that_its_agents_are_scripted(machine):
    done = machine.run("demo", "--cycle")
    assert (done.returncode, done.stderr) == (0, "")
    for evidence in ("agents are scripted", "2/2 done", "found 1 gap", "add-search-1 completed"):
        assert evidence in done.stdout
