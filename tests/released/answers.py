"""All that a state folder has to say through the terminal, less what depends on the day."""

QUESTIONS = ("status", "work status", "bridge status", "audit")
WORDED_ANEW = {"alert", "status_reason"}


def answers(machine):
    said = {question: _lasting(machine.json(question)) for question in QUESTIONS}
    run_ids = [record["run_id"] for record in said["status"]["records"]]
    return said | {"log": {run_id: machine.run("log", run_id).stdout for run_id in run_ids}}


def _lasting(value):
    if isinstance(value, dict):
        return {key: _lasting(inner) for key, inner in value.items() if key not in WORDED_ANEW}
    return [*map(_lasting, value)] if isinstance(value, list) else value
