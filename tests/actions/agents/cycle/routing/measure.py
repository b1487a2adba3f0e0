"""Measures routing against the model-labelled tasks: `python -m tests.actions.routing.measure`."""

import json
from collections import Counter
from pathlib import Path

from actions.agents.cycle.routing.route import route
from actions.agents.cycle.routing.rules import Routing

TASKS = Path(__file__).with_name("tasks.jsonl")
SCORE = {"low": 0, "medium": 5, "high": 10}


def labelled(task):
    return route(
        task["text"], Routing(), {}, category=task["category"], complexity=SCORE[task["level"]]
    )


def row(name, tasks, routing):
    pairs = [(labelled(task), route(task["text"], routing, {})) for task in tasks]
    cells = [name, str(len(tasks))]
    for field in ("category", "level", "tier"):
        right = sum(getattr(label, field) == getattr(got, field) for label, got in pairs)
        commonest = max(Counter(getattr(label, field) for label, _ in pairs).values())
        cells += [f"{right} ({right / len(tasks):.0%})", f"{commonest / len(tasks):.0%}"]
    return f"| {' | '.join(cells)} |"


def table():
    tasks = [json.loads(line) for line in TASKS.read_text(encoding="utf-8").splitlines()]
    ratios = [(task, labelled(task).korean_ratio) for task in tasks]
    korean = [task for task, ratio in ratios if ratio > 0.7]
    rows = [
        "| Tasks | Count | Category | Baseline | Level | Baseline | Tier | Baseline |",
        "|" + " --- |" * 8,
        row("All", tasks, Routing()),
        row("English (no Hangul)", [task for task, ratio in ratios if not ratio], Routing()),
        row("Mixed", [task for task, ratio in ratios if 0 < ratio <= 0.7], Routing()),
        row("Korean (over 70%)", korean, Routing()),
        row("Korean, with `korean_ratio = 1`", korean, Routing(korean_ratio=1)),
    ]
    return "\n".join(rows)


if __name__ == "__main__":
    print(table())
