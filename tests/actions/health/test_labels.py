import pytest

from actions.health.registry import label_of


@pytest.mark.parametrize(
    ("script", "label"),
    [
        ("~/bin/sync.sh --fast", "sync.sh"),
        ("PGPASSWORD=s3cret pg_dump site > site.sql", "pg_dump"),
        ("PW='s3cret word' A=\"b; s3cret\" restic backup", "restic"),
        ("cd /srv/s3cret && exec ./backup.sh 2>&1 | logger", "backup.sh"),
        ("set -e\nexport A=s3cret; . ./s3cret\nrsync -a x y", "rsync"),
        ('"$HOME/bin/report.py" s3cret', "report.py"),
        ("sleep 5 2>&1", "sleep"),
        ("rclone copy $(cat s3cret) x", "rclone"),
        ("$S3CRET --run", "sh"),
        ("${X:-a s3cret} --run", "sh"),
        ("PW=$(pass show s3cret) restic backup", "sh"),
        ("PW=`pass s3cret` restic backup", "sh"),
        ("cd ';' s3cret", "sh"),
        ("for s3cret in a; do x; done", "sh"),
        ("PW='s3cret", "sh"),
        ("exit 1", "sh"),
        ("", "sh"),
    ],
)
def test_a_script_is_labelled_with_its_program_and_never_an_argument_or_a_variable(script, label):
    assert label_of(["/bin/sh", "-c", script]) == label


@pytest.mark.parametrize(
    ("argv", "label"),
    [
        (["/usr/bin/restic", "-c", "s3cret"], "restic"),
        (["bash", "-euo", "pipefail", "-c", "pg_dump x"], "pg_dump"),
        (["bash", "-lc", "pg_dump x"], "pg_dump"),
        (["bash", "script.sh", "-c", "s3cret"], "bash"),
        (["./two words"], "line"),
    ],
)
def test_other_commands(argv, label):
    assert label_of(argv) == label
