import pytest

from tests.actions.agents.stand_ins import APPROVE, codex_answers, plan_of, stand_in


@pytest.fixture
def cycle(machine, site):
    """Declares `job`. A worker runs its part's instructions, and then says `answer`."""

    def declare(keys="", plan=None, answer="Done.", review=APPROVE):
        (machine.home / "task.md").write_text("Add a search.")
        machine.configure(
            f"[actions.job]\ncycle = 'task.md'\ncwd = 'site'\nagent = 'codex'\n{keys}"
        )
        script = f"""
            prompt={machine.home}/$RUNVIGIL_RUN_ID.prompt
            case $RUNVIGIL_RUN_ID in
            *-planner-*) {codex_answers(plan or plan_of("echo one > a"))};;
            *-reviewer-*) {codex_answers(review)};;
            *) sh -ec "$(sed -n 's/^do: //p' $prompt)" && {codex_answers(answer)};;
            esac"""
        stand_in(machine, "codex", script)

    return declare
