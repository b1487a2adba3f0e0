"""The expected values are what Debian's cron 3.0pl1-162 gives a job, but for one blank.

It drops a value's last blanks even inside quotes, where its manual says that they stay.
"""

import pytest

from actions.crontab import naming, reading


def entry(text):
    return reading.read(text, has_users=False).entries[-1]


@pytest.mark.parametrize(
    ("written", "name", "value"),
    [
        ('A = "  two words "', "A", "  two words "),
        ("\tB='it is' ", "B", "it is"),
        ("C=plain # not a comment  ", "C", "plain # not a comment"),
        ('"D E"=$HOME/x', "D E", "$HOME/x"),
        ("F=a=b", "F", "a=b"),
        ('G=""', "G", ""),
        ("H=one\nH=two", "H", "two"),
    ],
)
def test_variables(written, name, value):
    assert entry(f"{written}\n@daily true\n{name}=later\n").variables[name] == value


@pytest.mark.parametrize(
    ("written", "command", "stdin"),
    [
        (r"date +\%F", "date +%F", ""),
        (r"echo 'a\\b' 'c\d'", r"echo 'a\b' 'c\d'", ""),
        ("cat%", "cat", ""),
        ("job \t", "job", ""),
        ("echo \\ ", "echo \\ ", ""),
        ("cat%%a%%", "cat", "\na\n\n"),
        (r"cat%one%50\% \\% \n", "cat", "one\n50% \\% \\n\n"),
        (r"echo \\%in", "echo \\", "in\n"),
        ("X=1 job # why", "X=1 job # why", ""),
    ],
)
def test_percent_signs_and_backslashes(written, command, stdin):
    read = entry(f"0 2 * * * {written}")
    assert (read.command, read.stdin) == (command, stdin)


@pytest.mark.parametrize(
    ("command", "name"),
    {
        "~/bin/dump.sh --all": "dump",
        "cd /srv && ./status": "status2",
        "/opt/my_job.py": "my_job2",
        "flock -n /tmp/l nice -n 10 python3 /srv/report.py --key a.sh": "report",
        "timeout 1h /usr/local/bin/restic backup": "restic",
        "tar czf 'a b' $(date +\\%F)": "tar",
        "PGPASSWORD=hunter2 pg_dump site": "pg_dump",
        "curl https://example.org/ping/secret.php": "curl",
        "python3 -c 'print(1)' hunter2": "python3",
        "/srv/hunter2secret": "job",
        "/srv/2fa-café.sh": "job-2fa-cafe",
        "/srv/备份.sh": "job",
        "$(which job) hunter2": "job",
    }.items(),
)
def test_names_come_from_the_script_and_are_free(command, name):
    read = entry(f"DB_PASSWORD=hunter2secret\n@daily {command}")
    assert naming.name_for(read, {"status", "My-Job"}) == name


def test_a_line_as_long_as_a_file_may_be_is_read_and_named():
    """Read in quadratic time, any of these would take an hour."""
    blanks = " " * 900_000
    assert entry(f"A=x{blanks}y\n@daily a").variables["A"] == f"x{blanks}y"
    assert entry(f'A={blanks}"').times == ""
    assert naming.name_for(entry(f"@daily {'a' * 900_000} $("), ()) == "job"
