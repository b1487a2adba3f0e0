"""An agent's result, to read on a phone."""

import subprocess

from tests.actions.agents.stand_ins import APPROVE, codex_answers, plan_of, stand_in
from tests.bot.chat.cast import labels
from tests.rig.records import report

VALUE = "plain-looking-value"


UNDONE = f"Added it with {VALUE}.\nCould not do: the browser tests"


REVIEW = APPROVE | {"summary": f"Small and sound, for {VALUE}"}


def test_a_result_says_what_was_done_and_its_documents_are_masked(machine, site, cycle):
    site.commit_file(".gitignore", ".env\n")
    (site.path / ".env").write_bytes(f'\ufeffexport PLACE="{VALUE}"\r\n'.encode())
    plan = plan_of("tr -d '\\r' < .env > a; printf 'x\\r\\ny\\n' > b", "echo z > c")
    plan["parts"][0]["title"] = f"#1: use {VALUE}"
    keys = "copy = ['.env']\nproof.command = ['test', '-s', 'a']\nshare_output = 'file'"
    cycle(keys, plan, UNDONE, REVIEW)
    machine.api.flood_control = False
    machine.serve()
    assert machine.run("run", "job", "--wait").returncode == 0
    result = machine.api.wait_message("job-1 completed")
    assert result.text.startswith("⚠️ job-1 completed (not-done)")
    assert "the browser tests" in result.code()
    lines = result.text.splitlines()
    assert lines[lines.index("3 files changed, +4 −0 lines") + 1 :][:4] == [
        "a, b, c",
        f"base: main at {site.git('rev-parse', 'main')[:7]}",
        "proof: test -s a passed",
        "review: Small and sound, for •••",
    ]
    diff, answer, plan = (
        machine.tap(result, name, name.lower()).document for name in ("Diff", "Answer", "Plan")
    )
    assert b"# part 2\n\nAdded it with" in answer
    assert b"Approved: Small and sound" in answer
    assert b"## Part 2: Title of 2" in plan
    subprocess.run(["git", "apply"], input=diff, cwd=site.path, check=True)
    assert (site.path / "b").read_bytes() == b"x\r\ny\n"
    assert 'PLACE="•••"' in (site.path / "a").read_text()
    subjects = site.git("log", "--format=%s", "main..runvigil/job-1").splitlines()
    assert sorted(subjects)[::2] == ["#1: use •••", "Title of 2"]
    assert sorted(subjects)[1].startswith("Merge: ")
    assert VALUE not in "".join(m.text for m in machine.api.messages) + str(answer + plan)
    assert machine.record("job-1")["changes"] == {"files": 3, "added": 4, "removed": 0}

    cycle()
    machine.api.wait_message("Settings reloaded")
    assert machine.tap(result, "Diff", "needs share_output").document is None
    private = machine.ask("/status job-1", "3 files changed")
    assert not {"sound", "browser", "Diff"} & {*private.text.split(), *labels(private)}


def test_a_report_is_worded_wherever_it_is_shown(machine, site):
    (machine.home / "audit.md").write_text("Audit it.")
    keys = "agent = 'codex'\nprompt = 'audit.md'\ncwd = 'site'\nproof.findings = true"
    machine.configure(f"[actions.audit]\n{keys}\nshare_output = 'file'")
    stand_in(machine, "codex", codex_answers(report()))
    machine.api.flood_control = False
    machine.serve()
    result = machine.ask("/run audit", "audit-1 completed")
    log = machine.tap(result, "Log", "- warning: The README is thin")
    assert "report: Audited · 1 warning" in result.text
    assert "{" not in result.text + log.text
    answer = machine.tap(result, "Answer", "answer").document
    assert answer == b"Audited\n\n- warning: The README is thin\n"
