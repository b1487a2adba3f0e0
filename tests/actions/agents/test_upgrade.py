"""The last release's agents finish under this one's package, in which their modules have moved."""

from tests.released.test_upgrade import WAIT, installation, upgrade  # noqa: F401
from tests.rig.machine import wait_for


def test_an_agent_finishes_alone_and_as_a_step(machine, site, installation):  # noqa: F811
    (machine.home / "task.md").write_text("Do it.")
    machine.program("mine", f"cd {machine.home}; {WAIT}; echo Done")
    agent = "agent = 'mine'\nprompt = 'task.md'\ncwd = 'site'\nproof.output = 'Done'"
    machine.configure(
        "[agents.mine]\ncommand = ['bin/mine']\n[actions.line]\nsteps = ['first', 'second']\n"
        + "".join(f"[actions.{name}]\n{agent}\n" for name in ("alone", "first", "second"))
    )
    old_service = machine.serve()
    for action, run_id in {"alone": "alone-1", "line": "first-3"}.items():
        machine.run("run", action)
        wait_for((machine.home / f"{run_id}.begun").exists)
    upgrade(machine, installation, old_service)
    machine.touch("go")
    for run_id in ("alone-1", "line-2", "second-4"):
        assert machine.ended(run_id)["state"] == "completed"
