import subprocess

import pytest

_TAB = """
eval "$(_RUNVIGIL_COMPLETE=source_bash runvigil)"
COMP_WORDS=(runvigil "$@") COMP_CWORD=$#
_runvigil_completion runvigil
echo "${COMPREPLY[@]}"
"""


def tab(machine, line):
    command = ["bash", "-c", _TAB, "bash", *line.split(" ")]
    done = subprocess.run(command, env=machine.env, capture_output=True, text=True, check=True)
    assert "runvigil" not in done.stderr  # An old bash, as on macOS, is warned of there.
    return done.stdout.split()


@pytest.mark.parametrize(
    ("line", "offered"),
    {
        "ru": ["run"],
        "run ": ["backup", "deploy"],
        "--version run --wait b": ["backup"],
        "run backup ": ["db", "uploads"],
        "run backup db ": ["fast"],
        "run backup db fast ": [],
        "log d": ["deploy"],
        "status ": ["backup", "deploy", "dump"],
        "status backup u": ["uploads"],
        "pause ": ["deploy"],
        "forget ": ["dump"],
    }.items(),
)
def test_bash_offers_verbs_actions_choices_and_lines(machine, line, offered):
    machine.action("backup", "true", "choices = { what = ['db', 'uploads'], how = ['fast'] }")
    machine.action("deploy", "true", "schedule = '@daily'")
    if "dump" in offered:
        machine.run("exec", "--name", "dump", "true")
    assert tab(machine, line) == offered
    assert machine.state.exists() == ("dump" in offered)


def test_broken_settings_offer_nothing_and_config_is_followed(machine):
    machine.file.write_text("broken")
    assert tab(machine, "run ") == []
    (other := machine.home / "other.toml").write_text("actions.job.command = ['true']")
    assert tab(machine, f"--config {other} run ") == ["job"]
