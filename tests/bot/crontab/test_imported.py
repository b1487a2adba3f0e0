"""An imported line stays paused, whatever happens to it before its owner lets it go."""

from tests.actions.jobs.test_pauses import YEARLY
from tests.actions.jobs.test_renames import jobs, rename
from tests.rig.backups import COPIED_OVER, DATABASE_LOST, SAVED, each_of


def test_an_imported_line_that_is_renamed_at_once_does_not_run_beside_cron(machine):
    (machine.home / "crontab").write_text("* * * * * ./dump.sh\n")
    machine.run("import-crontab", "crontab", "--write")
    rename(machine, dump="nightly")
    machine.file.write_text(machine.file.read_text().replace('"never"', '"2h"'))
    assert {name: job["paused"] for name, job in jobs(machine).items()} == {"nightly": True}


def paused(machine):
    return {job["name"]: job["paused"] for job in machine.json("jobs")["jobs"]}


@each_of(SAVED, COPIED_OVER, DATABASE_LOST)
def test_a_restore_neither_ends_a_pause_nor_brings_one_back(machine, way):
    machine.action("backup", "echo backup", YEARLY)
    machine.run("pause", "backup")
    way.take(machine)
    machine.run("unpause", "backup")
    (machine.home / "crontab").write_text("* * * * * ./dump.sh\n")
    machine.run("import-crontab", "crontab", "--write")
    way.put_back(machine)
    assert paused(machine) == {"backup": False, "dump": True}
    machine.serve()
    machine.api.wait_message("restored", "Paused: dump")
