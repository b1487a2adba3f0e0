"""`runvigil clean` and the branches of a backlog."""

from tests.actions.results.test_cleaning import branches


def test_an_old_run_does_not_take_a_later_branch_of_the_same_name(machine, site, cycle):
    cycle()
    machine.file.write_text(machine.file.read_text().replace("cycle = 'task", "tasks = 'task*"))
    first = machine.json("run job task --wait")["run_id"]
    site.git("branch", "-D", "runvigil/task")
    (machine.home / "task.md").write_text("Do it better.")
    assert machine.json("run job task --wait")["branch"] == "runvigil/task"
    assert machine.run("clean", first, "--yes").returncode == 0
    assert branches(site) == ["main", "runvigil/task"]
