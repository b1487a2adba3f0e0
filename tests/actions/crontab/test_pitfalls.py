import subprocess

import pytest

from actions.crontab import pitfalls, reading


def found(command, shell="/bin/bash"):
    [entry] = reading.read(f"SHELL={shell}\n@daily {command}", has_users=False).entries
    return list(pitfalls.of(entry))


@pytest.mark.parametrize(
    ("command", "expected"),
    {
        "false 2>&1 | cat": ["pipe"],
        "(false|cat)": ["pipe"],
        "false; true": ["list"],
        "cd / && false || echo failed": ["list"],
        "false || /bin/true": ["list"],
        "true && false &": ["background"],
        "false": [],
        "false;": [],
        "false # a | b; c &": [],
        'false \'a|b\' "c;\\"d &" e\\; >&2': [],
        "false $(echo $(date) | cat; true) `true | cat`": [],
        "cd /; A=1; export A; false": [],
        "set -e; false; true": [],
        "set -o pipefail; false | cat": [],
        "false || { echo failed; exit 1; }": [],
        "test -e /none || false": [],
        "if true; then false; fi": [],
        "false & wait $!": [],
    }.items(),
)
def test_a_line_is_named_if_its_shell_would_pass_it_despite_a_failure(command, expected):
    passes = subprocess.run(["bash", "-c", command], capture_output=True).returncode == 0
    assert (found(command), passes) == (expected, bool(expected))


@pytest.mark.parametrize(
    ("command", "expected"),
    {
        "cp -r a b-$(date +%F)": ["percent"],
        "cp -r a b-$(date +\\%F)": [],
        "/usr/bin/flock -n /tmp/l job": ["flock"],
        "cd / && flock -x --nonblock /tmp/l job": ["flock"],
        "flock /tmp/l job -n 1": [],
        "job >/dev/null 2>&1": ["redirection"],
        'job >> "my log" 2>&1': ["redirection"],
        "job 2> errors": ["redirection"],
        "job &>/dev/null": ["redirection"],
        "job > dump.sql": [],
        "job 2>&1 >/dev/null": [],
    }.items(),
)
def test_other_habits(command, expected):
    assert found(command) == expected


def test_dash_behind_the_name_sh_has_no_redirection_of_both_streams(tmp_path):
    (tmp_path / "sh").symlink_to("dash")
    assert "dash" in found("job &>/dev/null", tmp_path / "sh")
