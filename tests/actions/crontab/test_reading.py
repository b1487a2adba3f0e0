"""The expected values are what Debian's cron 3.0pl1-162 gives a job, unless cronie is named."""

import pytest

from actions.crontab import naming, reading
from actions.crontab.reading import Daemon


def entry(text, cron=Daemon.DEBIAN):
    return reading.read(text, False, cron).entries[-1]


@pytest.mark.parametrize(
    ("written", "name", "value"),
    [
        ('A = "  two words "', "A", "  two words"),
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


def test_cronie_unescapes_only_a_percent_sign_and_keeps_a_value_whole():
    read = entry("A=\"'a' \"\n" + r"-@daily -n echo 'a\\b' 5\% \\%in", Daemon.CRONIE)
    assert (read.times, read.command, read.stdin) == ("@daily", r"echo 'a\\b' 5% \\", "in\n")
    assert read.variables["A"] == "'a' "


@pytest.mark.parametrize(
    ("written", "place", "values"),
    [
        ("~ 2 * * *", 0, range(60)),
        ("10~12 2 * * *", 0, range(10, 13)),
        ("0 21~ * * *", 1, range(21, 24)),
        ("0 2 ~ * *", 2, range(1, 29)),
        ("0 2 * ~Mar *", 3, range(1, 4)),
        ("0 2 * * mon~wed", 4, range(1, 4)),
    ],
)
def test_cronies_random_times_spread_over_their_range_and_stay_as_chosen(written, place, values):
    def chosen():
        lines = (entry(f"{written} job {number}", Daemon.CRONIE) for number in range(30))
        return [int(line.times.split()[place]) for line in lines]

    assert {*chosen()} <= {*values}
    assert len({*chosen()}) > 1
    assert chosen() == chosen()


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
        "/srv/cafe\u0301.sh": "cafe",
        "/srv/备份.sh": "job",
        "$(which job) hunter2": "job",
        "test -e /run/systemd/system || SERVICE_MODE=1 /sbin/e2scrub_all -A": "e2scrub_all",
        "test -x /bin/certbot && perl -e 'sleep int(rand(9))' && certbot -q renew": "certbot",
        r"if [ -x /a/check ] && [ $(date +\%d) -le 7 ]; then /a/check --all; fi": "check",
        "[[ -e a && ( -e b || -e c ) ]] && { cd / && run-parts /etc/cron.daily; }": "run-parts",
        "command -v sa1 >/dev/null && sa1 1 1": "sa1_2",
        "mount | grep -q /mnt && cp -a photos /mnt": "cp",
        "sudo test -e /a && sudo -iu bob env -u A B=1 /srv/sync hunter2": "sync",
        "sudo -ubot tidy hunter2": "tidy",
        r"sleep $((RANDOM \% 60)); ionice -c 3 nice -n19 chronic borgmatic": "borgmatic",
        r"sleep $[(RANDOM\%10)+10]; timeout -k 5 -s INT 1h borgmatic &>/dev/null": "borgmatic",
        "echo start >> log; date; . ~/.profile; dump | gzip > out; echo end": "dump",
        "curl -s https://example.org/start && rsync a b && curl https://example.org": "rsync",
        "echo 'Pay the rent' | mail -s hunter2 me": "mail",
        "bash -c 'sleep 5' && bash -eo pipefail -lc 'cd /srv && exec ./export'": "export",
        "flock -w 5 /tmp/l -c 'cd /srv; php -d a=1 artisan schedule:run'": "artisan",
        "su - bob -c '/srv/.venv/bin/python -m reports.daily'": "reports-daily",
        "for site in a b; do mirror $site; done": "mirror",
        "$PYTHON -B /srv/report.py": "report",
        "cd /srv && tar czf site-$(date +%F).tgz site": "tar",
        "ls | grep -q ^flag && upload": "upload",
        "find in -type f | grep -q . && mv in/* out": "mv",
        "stat a && diff -q a b && upload": "upload",
        "find /tmp -mtime +7 | xargs rm": "find",
        "./test && deploy": "test",
        "curl https://example.org | bash -s hunter2": "curl",
        "perl -lane hunter2": "perl",
        "echo up >> boots.log": "echo",
    }.items(),
)
def test_names_come_from_the_script_and_are_free(command, name):
    read = entry(f"DB_PASSWORD=hunter2secret\n@daily {command}")
    assert naming.Names({"status", "My-Job", "sa1"}).take_for(read) == name


def test_a_line_as_long_as_a_file_may_be_is_read_and_named():
    """Read in quadratic time, any of these would take an hour."""
    blanks = " " * 900_000
    assert entry(f"A=x{blanks}y\n@daily a").variables["A"] == f"x{blanks}y"
    assert entry(f'A={blanks}"').times == ""
    assert naming.Names(()).take_for(entry(f"@daily {'a' * 900_000} $(")) == "job"
