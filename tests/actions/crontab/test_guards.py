"""Each line is run by real shells, as it was written and as it is imported."""

import random
import shutil
import subprocess

import pytest

from actions.crontab.guards import SKIP, with_a_skip

SHELLS = [name for name in ("sh", "bash", "zsh") if shutil.which(name)]


@pytest.fixture
def run(tmp_path):
    """Returns the status and all that was printed. The files `yes` and `conf` are there."""
    (tmp_path / "job").write_text('#!/bin/sh\necho "ran $A $*"; exit $STATUS\n')
    (tmp_path / "job").chmod(0o755)
    (tmp_path / "yes").write_text("yes\n")
    (tmp_path / "conf").write_text("set -e; A=conf\n")

    def run(line, shell="sh", status=0, **variables):
        env = {"PATH": "/usr/bin:/bin", "STATUS": str(status), "HOME": str(tmp_path), **variables}
        argv = [shutil.which(shell), "-c", line]
        done = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True)
        return done.returncode, done.stdout

    return run


GUARDED = [
    "[ -e GO ] && ./job",
    "[ -e GO ]&&./job a 'b  c' 2>&1 # a comment",
    r"test -e GO -a \! -d no && sleep 0 && ./job",
    "/usr/bin/test -e GO && A=1 exec ./job",
    "[ -e yes ] && [ -e GO ] && [ ! -e no ] && ./job",
    "[ -e no ] || [ -e GO ] && ./job",
    "( [ -e no ] || [ -e GO ] ) && ./job",
    '[ "$(echo GO | cat)" = "yes" ] && ./job',
    "command -v GO >/dev/null 2>&1 && ./job",
    "grep -q GO yes && ./job",
    "cat yes | grep -v no | grep -q GO && ./job",
    "if [ -e no ]; then ./job a; elif [ -e GO ]; then ./job b; fi",
    "if [ -e GO ]; then ./job a; elif [ -e no ]; then ./job b; fi",
    "test ! -e GO || A=1 ./job -r",
    "! test -e GO || { cd . && ./job; }",
    "[ -e yes ] && [ ! -e GO ] || ./job",
    "if [ -x ./job ] && [ -e GO ]; then ./job --all; fi",
    "if [ -e GO ]; then true; ./job; fi 2>&1",
    "[ -x ./job ] && if [ ! -e STOP ]; then ./job; fi",
    "cd . && A=$(date +x) && [ -e GO ] && ./job",
    "cd . || exit 1; [ -r conf ] && . ./conf; [ -e GO ] && ./job",
    "set -e; [ -e GO ] || exit 0; ./job; ./job again",
    "[ -e STOP ] && exit; ./job",
    "( [ -e GO ] && ./job ) 2>/dev/null",
    "[ -e GO ] && { trap 'true' EXIT; ./job; }",
    "[ -e GO ] && ( set -e; ./job; ./job again )",
    "nice sh -c '[ -e GO ] && ./job \"a b\"'",
    '[ -e yes ] && sh -ec "test ! -e GO || ./job"',
    '/bin/bash -c "[ -e $HOME/GO ] && ./job ${HOME} \'$HOME\' \\"a  b\\" \\$? $(date +%Y)"',
    "sh -c \"[ -e GO ] && sh -c '[ -e $HOME/yes ] && ./job'\"",
    "d=$(/bin/date +%Y); [ -e GO ] && ./job $d",
    "perl -e 'sleep int(rand(1))' && [ -e GO ] && ./job",
    "rm -f old.log; [ -e GO ] && ./job",
    "ls | grep -q ^GO && ./job",
    "find . -name GO | grep -q . && ./job",
    "ls GO >/dev/null 2>&1 && ./job",
    "stat GO >/dev/null && ./job",
    "echo GO | diff -q - yes >/dev/null && ./job",
    "grep -qs yes GO && ./job",
]


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("form", GUARDED)
def test_a_false_guard_skips_and_a_true_one_leaves_the_result_to_the_job(run, shell, form):
    assert run(with_a_skip(form.replace("GO", "no").replace("STOP", "yes")), shell) == (SKIP, "")
    line = form.replace("GO", "yes").replace("STOP", "no")
    for status, expected in ((0, 0), (1, 1), (3, 3), (SKIP, 1)):
        _, printed = run(line, shell, status)
        assert "ran" in printed
        assert run(with_a_skip(line), shell, status) == (expected, printed)


@pytest.mark.parametrize("guard", ["[[ -e GO && ( 1 < 2 || -e no ) ]]", "(( ${#GO} % 2 == 1 ))"])
def test_the_tests_of_bash_are_guards(run, guard):
    lines = (f"yes=a; no=; {guard.replace('GO', go)} && ./job" for go in ("no", "yes"))
    assert [run(with_a_skip(line), "bash")[0] for line in lines] == [SKIP, 0]


def test_a_guard_is_a_skip_though_the_line_forgives_its_job(run):
    lines = (f"[ -e {flag} ] && ./job || true" for flag in ("no", "yes"))
    assert [run(with_a_skip(line), status=3)[0] for line in lines] == [SKIP, 0]


@pytest.mark.parametrize(
    "line",
    [
        "[ a -le 7 ] && ./job",
        "[ -e yes && ./job",
        "if [ a -le 7 ]; then ./job; fi",
        "cd nowhere && [ -e yes ] && ./job",
        "[ -e yes ] && cd nowhere && [ -e yes ] && ./job",
        "[ -e yes ] && ./job && [ -s no ] && ./job",
        "[ -e yes ] && exit 75",
        "[ a -le 7 ] && ls yes && ./job",
        "ls | grep -q '[' && ./job",
        "diff -q no yes && ./job",
        "[ -e yes ] && ls no",
        "rm no && [ -e no ] && ./job",
    ],
)
def test_a_broken_guard_and_a_failure_around_it_are_no_skip(run, line):
    assert run(with_a_skip(line))[0] not in (0, SKIP)


@pytest.mark.parametrize(
    "line",
    [
        "./job",
        "./job && [ -s dump ] && upload",
        "./test && deploy",
        "./job | grep -q OK && curl example.org",
        'OUT=$(./job); [ -n "$OUT" ] && mail me',
        "[ -s dump ]",
        "[ -e a ] && [ -s dump ]",
        "[ -s dump ] || { echo empty; exit 1; }",
        "[ -e a ] || exit 1; ./job",
        "[ -r conf ] && . ./conf; ./job",
        "[ -e a ] && ./job || other",
        "[ -e a ] || prepare && ./job",
        "[ -e a ] && ./job; other",
        "[ -e a ] || ./job &",
        "( [ -e a ] && ./job ) | logger",
        "if [ -e a ]; then ./job; else other; fi",
        "if ./job; then other; fi",
        "echo '[ -e a ] && job'",
        'sh -c "[ -e $A ] && job"',
        'sh -c "[ -e a ] && $(cat job)"',
        "./job; [ -e a ] && other",
        "perl -e 'sleep 1; unlink q(a)' && [ -e a ] && ./job",
        "find . -name a -delete -print | grep -q . && ./job",
        "ls a > list && ./job",
        "[ $(date +",
        "[ -e a ] && case $A in a) ./job;; esac",
        "[ -e a ] && ./job \\",
        "[ -e a ] &&",
        f"{'{ ' * 1000}[ -e a ] && job{'; }' * 1000}",
    ],
    ids=lambda line: line[:50],
)
def test_any_other_line_stays_as_it_is(line):
    assert with_a_skip(line) is None


@pytest.mark.parametrize(
    "line",
    [
        "test -e up || startd",
        "pgrep x >/dev/null || x",
        "ps ax | grep -q '[x]' || x",
        '[ -s dump.sql ] || echo "dump missing"',
        "[ -s dump-$(date +%d).sql ] || echo missing",
        "[ $(($(date +%s) - $(cat beat))) -lt 300 ] || x",
        "[ -e /var/lock/subsys/x ] || x",
        "if ! pgrep x; then x; fi",
        'if [ -z "$(pidof x)" ]; then x; fi',
        "if [ ! -e up ]; then systemctl restart x; fi",
        "pgrep x && exit 0; x",
        "! mountpoint -q /mnt || exit 0; mount /mnt",
        "sh -c 'systemctl is-active x || systemctl start x'",
    ],
)
def test_a_watchdog_stays_as_it_is_and_so_passes_while_all_is_well(line):
    assert with_a_skip(line) is None


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("test -e /run/systemd/system -o -e yes || ./job", SKIP),
        ("test -x /usr/sbin/anacron -o -e yes || { cd / && ./job; }", SKIP),
        ("[ $(date +%u) -ne 9 ] || ./job", SKIP),
        ('[ -z "$(ls no)" ] || ./job', SKIP),
        ("touch backup.disabled; [ -e backup.disabled ] || ./job", SKIP),
        ("touch stop; [ -e no ] || [ -e stop ] || ./job", SKIP),
        ("touch stop; [ -e yes ] || [ -e stop ] || ./job", 0),
        ("[ -e no ] && { [ -e yes ] || ./job; }", SKIP),
        ("[ -e yes ] && { [ -e yes ] || ./job; }", 0),
        ("if [ -e no ] && [ ! -e yes ]; then ./job start; fi", SKIP),
        ("if [ -e conf ] && [ ! -e yes ]; then ./job start; fi", 0),
        ("[ -e yes ] && exit 0; [ -e no ] && ./job start", 0),
    ],
)
def test_a_job_that_is_not_due_skips_and_a_service_that_is_up_passes(run, line, status):
    assert run(with_a_skip(line)) == (status, "")


def test_a_variable_in_double_quotes_is_trusted_only_if_it_holds_no_syntax(run):
    line = 'sh -c "[ -e no ] && $JOB"'
    assert run(with_a_skip(line, {"JOB": "./job a"}), JOB="./job a") == (SKIP, "")
    assert with_a_skip(line, {"JOB": "./job a; ./job b"}) is None
    assert with_a_skip(f"JOB='a; b'; {line}", {"JOB": "./job"}) is None
    assert with_a_skip(f". ./conf; {line}", {"JOB": "./job"}) is None


def test_a_generated_line_runs_the_same_commands_and_skips_only_if_no_job_ran(run):
    dice = random.Random(1)
    simple = ["[ -e yes ]", "[ -e no ]", "! test -e no", "cd .", "cd no", "exit 0", "./job"]
    simple += ["[ ! -e yes ]", "ls | grep -q no", "rm no"]

    def script(depth):
        commands = [command(depth) for _ in range(dice.randint(1, 3))] + [f"./job {depth}"]
        return "".join(dice.choice([" && ", " && ", " || ", "; "]) + each for each in commands)[2:]

    def command(depth):
        if depth > 1 or dice.random() < 0.8:
            return dice.choice(simple + simple[:3])
        forms = ["{{ {}; }}", "( {} ) 2>&1", "if [ -e yes ]; then {}; fi"]
        return dice.choice(forms).format(script(depth + 1).lstrip("&| "))

    lines = {
        script(0).lstrip("&| ").removesuffix(dice.choice(["", " && ./job 0"])) for _ in range(1200)
    }
    guarded = {line: new for line in lines if (new := with_a_skip(line))}
    assert len(guarded) > 100
    for line, new in guarded.items():
        (_, printed), (status, now_printed) = run(line, status=SKIP), run(new, status=SKIP)
        assert now_printed == printed, line
        assert not (status == SKIP and printed), line
