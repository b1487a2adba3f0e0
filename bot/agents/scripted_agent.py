"""Plays Codex for the demo's cycle. It calls no model: every answer is written here."""

import json
import sys
import time
from pathlib import Path

_PARTS = {"index.txt": "Build the index", "search.txt": "Add the search box"}
_GAP = {
    "part": 2,
    "kind": "missed requirement",
    "cause": "An empty query is not handled",
    "fix": "Show a hint when the query is empty",
}


def _answer(prompt: str) -> object:
    if prompt.startswith("You are the planner"):
        parts = [
            {"number": n, "title": title, "instructions": f"Write {file}.", "acceptance": [title]}
            for n, (file, title) in enumerate(_PARTS.items(), start=1)
        ]
        return {"parts": [part | {"depends_on": []} for part in parts]}
    if prompt.startswith("You are the reviewer"):
        gaps = [] if "hint" in Path("search.txt").read_text() else [_GAP]
        verdict = "GAP_DETECTED" if gaps else "APPROVE"
        return {"verdict": verdict, "summary": "Both parts are there", "gaps": gaps}
    [file] = (file for file in _PARTS if f"Write {file}." in prompt)
    Path(file).write_text("with a hint\n" if "## The review" in prompt else "a first try\n")
    return f"Wrote {file}."


def main() -> None:
    answer = _answer(sys.stdin.read())
    time.sleep(1)
    text = answer if isinstance(answer, str) else json.dumps(answer)
    print(json.dumps({"type": "item.completed", "item": {"type": "agent_message", "text": text}}))
    print(json.dumps({"type": "turn.completed"}))


if __name__ == "__main__":
    main()
