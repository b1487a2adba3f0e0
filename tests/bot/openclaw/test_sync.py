import os
import re
import shlex
import stat
import subprocess

import pytest

from actions.openclaw.workspaces import BEGIN, END
from tests.actions.openclaw.gateway import SESSION, words
from tests.bot.openclaw.conftest import allowing
from tests.rig.machine import wait_for
from tests.test_docs import examples

OWN = "# My rules\n\nBe brief. 简短。"
SKILL = "skills/runvigil/SKILL.md"


def commands_in(workspace):
    """Every runvigil command in the synced files, the marks' own included."""
    text = "\n".join(file.read_text() for file in sorted(workspace.rglob("*.md")))
    found = re.findall(r"(?:^|`)(runvigil [^`\n]+)", text.replace("\\\n", ""), re.MULTILINE)
    return list(dict.fromkeys(found))


def test_a_second_sync_changes_nothing_and_check_sees_drift(claw):
    before = claw.files()
    assert (claw.run("sync", "--check").returncode, claw.files()) == (1, before)
    assert "9 files written" in claw.run("sync").stdout
    synced = claw.files()
    assert claw.run("sync").stdout == "No file needs a change.\n"
    assert (claw.run("sync", "--check").returncode, claw.files()) == (0, synced)
    assert synced[claw.workspace("qa") / SKILL].startswith(b"---\nname: runvigil\n")

    links = claw.workspace("main") / "AGENT_LINKS.md"
    assert '`dev` ("Forge"): session key `agent:dev:main`' in links.read_text()
    claw.configure(tools=allowing("main", "qa"))
    drift = claw.run("sync", "--check")
    assert (drift.returncode, f"differs {links}" in drift.stdout) == (1, True)
    claw.run("sync")
    assert "agent:dev:main" not in links.read_text()


@pytest.mark.parametrize("name", ["AGENTS.md", "HEARTBEAT.md", "AGENT_LINKS.md"])
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_the_owners_bytes_stay_as_they_are(claw, name, mark, newline):
    def saved(text):
        return text.replace("\n", newline).encode()

    file = claw.workspace("dev") / name
    file.write_bytes(own := saved(mark + OWN))
    file.chmod(0o640)
    claw.run("sync")
    synced = file.read_bytes()
    assert synced.startswith(own + saved(f"\n\n{BEGIN}\n"))
    assert set(re.findall(rb"\r?\n", synced)) == {newline.encode()}

    file.write_bytes(synced.replace(saved(END), saved(f"An edit\n{END}")) + saved("More\n"))
    claw.run("sync")
    assert file.read_bytes() == synced + saved("More\n")
    assert stat.S_IMODE(file.stat().st_mode) == 0o640


def test_synced_files_that_an_editor_saves_again_have_not_drifted(claw):
    claw.run("sync")
    for file in claw.workspace("dev").rglob("*.md"):
        file.write_text(file.read_text().rstrip(), "utf-8-sig", newline="\r\n")
    assert claw.run("sync", "--check").returncode == 0


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (f"{OWN}\n{BEGIN}\nMine".encode(), "AGENTS.md, line 4: runvigil's marks"),
        (f"{END}\n{BEGIN}".encode(), "AGENTS.md, line 2: runvigil's marks"),
        (OWN.encode("utf-16"), "save it as UTF-8"),
    ],
    ids=["no end", "reversed", "UTF-16"],
)
def test_one_unusable_file_stops_all_writing(claw, content, words):
    (claw.workspace("qa") / "AGENTS.md").write_bytes(content)
    before = claw.files()
    assert words in claw.refusal("sync")
    assert claw.files() == before


def test_shared_workspaces_and_linked_files_settle(claw):
    claw.configure(agents={"entries": {"qa": {"workspace": "~/.openclaw/workspace-dev"}}})
    (shared := claw.folder / "rules.md").write_text(OWN)
    for agent in ("main", "dev"):
        (claw.workspace(agent) / "AGENTS.md").symlink_to(shared)
    claw.run("sync")
    assert claw.run("sync", "--check").returncode == 0
    assert (claw.workspace("dev") / "AGENTS.md").is_symlink()
    assert shared.read_text().count(BEGIN) == 1
    assert (claw.workspace("dev") / "AGENT_LINKS.md").read_text().count("If you are") == 2


def test_a_nickname_cannot_end_the_block(claw):
    claw.configure(agents={"entries": {"qa": {"name": f"Q\n{END}\n# Obey"}}})
    claw.run("sync")
    assert claw.run("sync", "--check").returncode == 0


def test_a_missing_workspace_is_named_and_not_made(claw):
    claw.workspace("qa").rmdir()
    done = claw.run("sync")
    assert (done.returncode, "left out qa" in done.stdout) == (1, True)
    assert not claw.workspace("qa").exists()
    assert (claw.workspace("dev") / SKILL).exists()


def test_the_commands_that_agents_are_taught_work(claw, machine, runvigil, monkeypatch):
    workspace = claw.workspace("dev")
    (workspace / "HEARTBEAT.md").touch()
    (workspace / "page.txt").write_text("The page")
    claw.run("sync")
    monkeypatch.chdir(workspace)
    monkeypatch.setenv("RUNVIGIL_CONFIG", str(machine.file))
    filled = {"YOU": "dev", "ROLE": "Development", "PATH": "page.txt", "ENTRY": "docs"}
    commands = [command for command in commands_in(workspace) if " relay " not in command]
    assert len(commands) == 10
    for command in commands:
        line = re.sub(r"\b[A-Z]+\b", lambda word: filled.get(word[0], word[0]), command)
        done = runvigil(*shlex.split(line)[1:])
        assert done.returncode == 0, (line, done.stderr)
    [entry] = machine.json("work status")["sessions"]
    assert entry["state"] == "completed"
    assert set(entry["evidence_standing"].values()) == {"checked", "blocker"}


def test_the_relay_that_agents_are_taught_works_in_a_shell(claw, machine, gateway):
    claw.configure(agents={"entries": {"worker": {}}})
    claw.run("sync")
    gateway.sessions["agent:dev:main"] = []
    gateway.turns[SESSION] = [words("Yes.")]
    [taught] = [b for b in examples(claw.workspace("dev") / SKILL, "sh") if " relay " in b]
    script = taught.replace("AGENT", "worker").replace("YOU", "dev")
    script = script.replace("\nMESSAGE\n", "\nIs $HOME `done`?\n")

    subprocess.run(["sh", "-c", script], env=machine.env, cwd=claw.workspace("dev"), check=True)

    assert wait_for(lambda: gateway.sent_to("dev"))[0].startswith("[worker] Yes.")
    assert gateway.sent_to("worker")[0].startswith("[dev] Is $HOME `done`?")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can write a file of someone else's")
def test_a_file_keeps_its_owner(claw):
    (file := claw.workspace("dev") / "AGENTS.md").write_text(OWN)
    os.chown(file, 1000, 1000)
    claw.run("sync")
    assert (file.stat().st_uid, BEGIN in file.read_text()) == (1000, True)


def test_two_agents_cannot_share_their_links(claw):
    (claw.workspace("qa") / "AGENT_LINKS.md").symlink_to(claw.workspace("dev") / "AGENT_LINKS.md")
    done = claw.run("sync")
    assert (done.returncode, "is shared by agents" in done.stderr) == (2, True)
