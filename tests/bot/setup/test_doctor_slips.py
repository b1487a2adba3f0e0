import json
import shlex

import pytest


@pytest.fixture
def findings(machine, runvigil):
    def examine(tables, check="slips"):
        machine.configure(tables, top="timezone = 'Europe/Berlin'")
        (machine.home / ".env").write_text("")
        found = json.loads(runvigil("--config", machine.file, "doctor", "--json").stdout)
        return [
            "{level}: {text} → {remedy}".format(**finding)
            for finding in found["findings"]
            if finding["check"] == check
        ]

    return examine


def job(line, keys=""):
    return f"[actions.job]\ncommand = {json.dumps(shlex.split(line))}\n{keys}\n"


@pytest.mark.parametrize(
    ("line", "named"),
    {
        "pg_dump db > db.sql": '">"',
        "sync >>/var/log/sync.log": '">>"',
        "sync '> out.log'": '">"',
        "sync 2>&1": '"2>&1"',
        "sync 2>/dev/null": '"2>"',
        "psql < in.sql": '"<"',
        "ls -t | head": '"|"',
        "make && deploy": '"&&"',
        "make ; deploy": '";"',
        "serve &": '"&"',
        "bash job.sh > log": '">"',
        "sh -c true > log": '">"',
        "python3 job.py > log": '">"',
        "rsync -e ssh a b > log": '">"',
        "ls $HOME/a": "with ~/",
        "python3 ${HOME}/job.py": '"${HOME}"',
        "python3 job.py --out=$HOME/a": '"$HOME"',
        "backup --to=$TARGET": '"$TARGET"',
        "tar cf 'a-$(date +%F).tar' a": '"$(…)"',
        "cp -r ~/data/* /mnt": '/data/*"',
        "rm -f *.log": '"*.log"',
        "grep error /var/log/*.log": '"/var/log/*.log"',
        r"date '+\%F'": "Remove the backslash",
        r"find . -exec rm {} '\;'": "Remove the backslash",
    }.items(),
)
def test_what_only_a_shell_would_read_is_a_warning_in_a_command_and_a_proof(findings, line, named):
    own, proof = findings(job(line, f"proof.command = {json.dumps(shlex.split(line))}"))
    assert own.startswith("warning: job: there is no shell")
    assert named in own
    assert proof == own.replace("job:", "job (proof):", 1)


@pytest.mark.parametrize(
    "line",
    [
        "sh -c 'ls $HOME/* > out 2>&1'",
        "sudo -u pg /bin/bash -euo pipefail -lc 'pg_dump $DB | gzip'",
        "docker exec db sh -c '$HOME/dump'",
        "flock /tmp/lock -c '$HOME/job'",
        "ssh host ls $HOME/* | wc",
        "find . -name *.log -exec rm {} ;",
        "restic backup ~/site --exclude *.tmp --exclude=/a/* --iexclude /b/*",
        "rsync -a host:/data/* .",
        "awk -F | '{print $NF}' a",
        "cut -d ; -f 1 a",
        "sed -e s/a*/$B/ a",
        "grep -c > a.fasta",
        "jq --arg ID 1 '.[$ID] | .a' a",
        "psql -c 'select * from t where a > $1'",
        "borg create ::{hostname}-{now} ~/site",
        "curl -w %{http_code} -d <a>b</a> https://example.com/?a=*&$top=1",
        "certbot -d *.example.com",
        "pip install a>=1 >=2",
    ],
)
def test_what_a_program_reads_itself_is_no_alarm(findings, line):
    assert findings(job(line)) == []


def test_a_variable_in_env_or_an_env_file_is_named_and_its_value_is_not(machine, findings):
    (machine.home / "job.env").write_text(
        "REPO=$HOME/hunter2\nPASSWORD=pa$WORD$1\nRESTIC_PASSWORD_COMMAND='cat $HOME/key'\n"
    )
    keys = "env_file = 'job.env'\nenv = { PATH = '/opt/bin:${PATH}', KEY = '~/hunter2' }"
    assert [
        said.partition(" is not expanded → Write")[0] for said in findings(job("true", keys))
    ] == [
        "warning: job: ${PATH} in PATH of its env",
        "warning: job: ~ in KEY of its env",
        "warning: job: $HOME in REPO of its env_file",
    ]


@pytest.mark.parametrize(
    ("line", "keys", "said"),
    [
        (
            "dump {db}",
            "choices.dbs = ['a']",
            "{db} is no choice, so it stays as it is → Write {dbs}",
        ),
        ("sh -c 'dump {db}'", "choices.target = ['a']", "Write {target}"),
        ("dump {dbs}", "choices.dbs = ['a']\nproof.files = ['{DB}.sql']", "{DB} is no choice"),
        ("sh -c 'dump ${db}'", "choices.db = ['a']", "the $ stays before it → Write {db}"),
        ("ls {t}", "choices.t = ['a', '~/x']", '"~/{t}"'),
        ("dump {db}", "[actions.all]\nsteps = ['job']\nchoices.db = ['a']", "job.choices.db"),
    ],
)
def test_a_choice_that_would_not_be_filled_in_as_meant(findings, line, keys, said):
    [warning] = findings(job(line, keys))
    assert warning.startswith("warning: job: ")
    assert said in warning


def test_other_braces_beside_a_choice_are_no_alarm(findings):
    assert findings(job("borg create ::{db}-{now} {{.Names}}", "choices.db = ['a']")) == []


def test_each_schedule_is_given_in_words_and_six_fields_are_a_warning(findings):
    nightly, slip, push = findings(
        "[actions.nightly]\ncommand = ['true']\nschedule = '0 4 * * sat-sun'\n"
        + job("true", "schedule = '30 2 * * * *'")
        + "[status_push]\ncron = '@daily'",
        check="schedules",
    )
    assert nightly.startswith("ok: nightly: at 04:00 on Saturday and Sunday; next run: ")
    assert slip.startswith("warning: job: at second 30 at minute 2 past every hour")
    assert slip.endswith('"30 2 * * *" is at 02:30 every day.')
    assert push.startswith("ok: status_push: at 00:00 every day; next run: ")


def test_a_paused_schedule_is_promised_no_next_run(machine, findings):
    tables = job("true", "schedule = '@daily'")
    machine.configure(tables)
    machine.run("pause", "job", "2h")
    [for_a_while] = findings(tables, check="schedules")
    assert for_a_while.startswith("ok: job: at 00:00 every day; paused until ")
    machine.run("pause", "job")
    [for_good] = findings(tables, check="schedules")
    assert for_good.startswith("warning: job: at 00:00 every day, but it is paused")
    assert for_good.endswith("runvigil unpause job")


@pytest.mark.parametrize(("tz", "warns"), [("Europe/Berln", True), ("CST-8", False)])
def test_a_tz_that_is_neither_a_name_nor_a_rule_is_a_warning(machine, tz, warns):
    machine.env["TZ"] = tz
    machine.action("job", "true", "schedule = '@daily'")
    (machine.home / ".env").write_text("")
    assert ("names no known zone" in machine.run("doctor").stdout) == warns
