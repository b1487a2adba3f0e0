import pytest

from tests.actions.agents.stand_ins import APPROVE, codex_answers, plan_of, prints, stand_in
from tests.actions.agents.vetting.work import EDIT, KINDS


@pytest.fixture
def job(machine, site):
    """Declares `job`. Its worker runs the script `work`, and a repair runs `repair`."""

    def declare(work, keys="", kind="agent", *, repair="true", answer="Done.", plan=None):
        (machine.home / "task.md").write_text("Do it.")
        machine.configure(f"{EDIT}\n[actions.job]\ncwd = 'site'\n{KINDS[kind]}\n{keys}")
        script = f"""
            prompt={machine.home}/$RUNVIGIL_RUN_ID.prompt
            case $RUNVIGIL_RUN_ID in
            *-planner-*) {codex_answers(plan or plan_of("it"))};;
            *-reviewer-*) {codex_answers(APPROVE)};;
            *-debugger-*) {codex_answers("No idea.")};;
            *)  {prints({"type": "thread.started", "thread_id": "thread-1"})}
                if grep -q 'its proof fails' $prompt; then (set -e; {repair}) >&2
                else (set -e; {work}) >&2
                fi
                [ $? = 0 ] && {codex_answers(answer)};;
            esac"""
        stand_in(machine, "codex", script)

    machine.api.flood_control = False
    return declare


@pytest.fixture
def red(site):
    """A project whose one test fails. Each run of its proof leaves a line in `~/proofs`."""
    site.write("app.sh", "echo 4\n")
    site.write("tests/sum.sh", 'got=$(sh app.sh); [ $got = 5 ] || ! echo "error: $got is not 5"\n')
    site.write("check.sh", 'echo >> ~/proofs; for t in tests/*.sh; do sh "$t" || exit 1; done\n')
    site.commit("Test the sum")
    return "proof.command = ['sh', 'check.sh']"
