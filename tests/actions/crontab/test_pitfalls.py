import subprocess

import pytest

from actions.crontab import guards, pitfalls, reading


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


@pytest.mark.parametrize(
    ("line", "expected"),
    {
        "[ -e a ] && one; [ -e b ] && two": ["guard"],
        "prepare; [ -e a ] && job": ["guard"],
        "prepare && [ -e a ] && job || exit 1": ["guard"],
        "{ prepare; [ -e a ] && job; } 2>&1": ["guard"],
        'bash -c "[ -e $UNKNOWN ] && job"': ["guard"],
        "sudo test -e a && job": ["guard"],
        "ping -c1 nas && job": ["guard"],
        "fetch | grep -q new && job": ["guard"],
        "[ -e a ] && job": [],
        'bash -c "[ -e $HOME/a ] && job"': [],
        "prepare; [ -e a ] && job || true": [],
        "job && [ -s dump ]": [],
        "job && other": [],
        "[ -e a ] || job": ["test"],
        "if ! pgrep backup; then backup; fi": ["test"],
        "pgrep backup && exit; backup": ["test"],
        "pgrep x || systemctl start x": [],
        "if ! pgrep x; then service x restart; fi": [],
        "[ -s dump ] || exit 1": [],
        "[ -s dump ] || echo missing": [],
        "test -e /run/systemd/system || job": [],
        "! pgrep x && x": ["watchdog"],
        "[ -e a ] &&": ["guard"],
        "": [],
    }.items(),
)
def test_a_line_is_named_if_a_test_that_is_no_skip_can_decide_its_result(line, expected):
    assert [*pitfalls.of_its_tests(line, guards.with_a_skip(line) or line)] == expected


def test_dash_behind_the_name_sh_has_no_redirection_of_both_streams(tmp_path):
    (tmp_path / "sh").symlink_to("dash")
    assert "dash" in found("job &>/dev/null", tmp_path / "sh")
