"""What each role is told, after its own prompt and the task. A model's text goes only here."""

from collections.abc import Sequence

from actions.agents.agent.roles import Gap, Part, Plan
from actions.driver.vetting import cautions
from store.report import Report

_LONGEST_CHANGE = 100_000
_LONGEST_OUTPUT = 20_000


def of_part(part: Part) -> str:
    criteria = "".join(f"\n- {criterion}" for criterion in part.acceptance)
    return f"{part.title}\n\n{part.instructions}\n{criteria}"


def for_worker(part: Part, gaps: Sequence[Gap]) -> str:
    brief = _section("Your part", of_part(part))
    if not gaps:
        return brief
    found = "".join(f"\n- {gap.kind}: {gap.cause}\n  Fix: {gap.fix}" for gap in gaps)
    return brief + _section(
        "The review", f"Your part has been done once. Close these gaps:\n{found}"
    )


def for_reviewer(
    plan: Plan, change: str, failures: Sequence[str], repairs: int, report: Report
) -> str:
    brief = "".join(_section(f"Part {part.number}", of_part(part)) for part in plan.parts)
    if failures or repairs:
        story = f"The proof holds now, but it has failed. Repairs that followed: {repairs}."
        brief += _section("Failed proofs and repairs", "\n\n".join([story, *failures]))
    rest = "\n(cut here: read the rest in the files)" if len(change) > _LONGEST_CHANGE else ""
    return brief + _cautions(report) + _section("The change", change[:_LONGEST_CHANGE] + rest)


def for_debugger(what_failed: str, output: str) -> str:
    return _section("What failed", what_failed) + _section("Its output", _both_ends(output))


def for_repair(
    plan: Plan, what_failed: str, output: str, diagnosis: str | None, report: Report
) -> str:
    titles = "".join(f"\n- {part.title}" for part in plan.parts)
    job = (
        "The task has been worked on, and the result is in the folder, but its proof fails. Repair "
        "the work so that the proof holds. It runs in a fresh clone, which has only what is "
        "committed. Do not weaken, skip or delete a test to get there. If the failure has nothing "
        "to do with the task, or you cannot mend it honestly, change nothing and say so."
        f"\n\nThese parts were done:\n{titles}"
    )
    found = _section("The diagnosis", diagnosis[:_LONGEST_OUTPUT]) if diagnosis else ""
    return job + for_debugger(what_failed, output) + found + _cautions(report)


def _cautions(report: Report) -> str:
    listed = "\n".join(f"- {cautions.worded(each)}" for each in report.cautions or ())
    return _section("Cautions", listed) if listed else ""


def _both_ends(output: str) -> str:
    if len(output) <= _LONGEST_OUTPUT:
        return output or "(none)"
    half = _LONGEST_OUTPUT // 2
    return f"{output[:half]}\n(cut here)\n{output[-half:]}"


def _section(heading: str, text: str) -> str:
    return f"\n\n## {heading}\n\n{text}"
