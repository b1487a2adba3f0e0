"""Stand-ins for the agent programs: real processes that run a script and print real formats."""

import json
import shlex


def stand_in(machine, program, script):
    """It leaves its arguments and its prompt in the machine's home, under its run's id."""
    kept = f"{machine.home}/$RUNVIGIL_RUN_ID"
    machine.program(program, f'printf "%s\\n" "$@" > {kept}.args; cat > {kept}.prompt\n{script}')


def prints(*events):
    return "printf '%s\\n' " + " ".join(shlex.quote(json.dumps(event)) for event in events)


def codex_answers(answer):
    text = answer if isinstance(answer, str) else json.dumps(answer)
    return prints(
        {"type": "thread.started", "thread_id": "thread-1"},
        {"type": "item.completed", "item": {"type": "agent_message", "text": text}},
        {"type": "turn.completed", "usage": {"input_tokens": 100, "output_tokens": 10}},
    )


def claude_answers(answer):
    return prints(
        {"type": "system", "subtype": "init", "session_id": "session-1", "model": "a-model"},
        {"type": "result", "is_error": False, "result": answer},
    )


APPROVE = {"verdict": "APPROVE", "summary": "Good", "gaps": []}


def gap_in(part):
    gap = {"part": part, "kind": "correctness", "cause": "It is not handled", "fix": "Handle it"}
    return {"verdict": "GAP_DETECTED", "summary": "Not yet", "gaps": [gap]}


def plan_of(*parts):
    """A part is its instructions, or those and the parts that it depends on."""
    pairs = [(part, []) if isinstance(part, str) else part for part in parts]
    return {
        "parts": [
            {
                "number": number,
                "title": f"Title of {number}",
                "instructions": f"do: {instructions}",
                "acceptance": ["It is done"],
                "depends_on": depends_on,
            }
            for number, (instructions, depends_on) in enumerate(pairs, start=1)
        ]
    }
