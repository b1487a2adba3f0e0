"""The demo's tour of a cycle."""


def test_the_demo_can_show_a_cycle_and_says_that_its_agents_are_scripted(machine):
    done = machine.run("demo", "--cycle")
    assert (done.returncode, done.stderr) == (0, "")
    for evidence in ("agents are scripted", "2/2 done", "found 1 gap", "add-search-1 completed"):
        assert evidence in done.stdout
