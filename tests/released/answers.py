"""All that a state folder has to say through the terminal, less what depends on the day."""

import shutil

OF_THE_DAY = {"alert", "status_reason", "next_at"}


def take_in(machine, folder):
    shutil.copytree(folder / "state", machine.state)
    machine.configure((folder / "actions.toml").read_text(), top="keep = '36000d'")


def answers(machine, questions):
    said = {question: _lasting(machine.json(question)) for question in questions}
    run_ids = [record["run_id"] for record in said["status"]["records"]]
    return said | {"log": {run_id: machine.run("log", run_id).stdout for run_id in run_ids}}


def _lasting(value):
    if isinstance(value, dict):
        return {key: _lasting(inner) for key, inner in value.items() if key not in OF_THE_DAY}
    return [*map(_lasting, value)] if isinstance(value, list) else value
