import pytest

from tests.rig.machine import wait_for

RESTIC = "set -a; . .config/restic.env; restic"


@pytest.fixture(autouse=True)
def _a_repository(owner):
    owner.sh(
        "mkdir .config; echo RESTIC_REPOSITORY=$HOME/repo > .config/restic.env;"
        f" echo RESTIC_PASSWORD=correct-horse >> .config/restic.env; {RESTIC} init"
    )
    owner.follow("A restic backup")


def test_a_good_night_is_silent_and_an_empty_backup_rings(owner, machine):
    for action in ("backup", "prune", "restore-check"):
        [run] = owner.its_time_comes(action)
        assert run["state"] == "completed"
    assert (machine.home / "restored.html").read_text() == "one\n"
    assert owner.news() == []

    owner.sh("rm site/*")
    owner.its_time_comes("backup")
    [alert] = owner.news()
    assert "no proof" in alert.text
    assert "processed 0 files" in alert.text
    owner.its_time_comes("restore-check")
    [alert] = owner.news()
    assert "cannot be restored" in alert.text


@pytest.mark.parametrize(
    ("harm", "repair", "said"),
    [
        ("mv repo unmounted", "mv unmounted repo", "Is there a repository"),
        (
            "sed -i s/horse/mule/ .config/*.env",
            "sed -i s/mule/horse/ .config/*.env",
            "wrong password",
        ),
    ],
)
def test_a_repository_that_cannot_be_opened_rings_once_and_recovers(owner, harm, repair, said):
    owner.sh(harm)
    owner.its_time_comes("backup")
    owner.its_time_comes("backup")
    [alert] = owner.news()
    assert said in alert.text
    assert "both disks are mounted, and the password" in alert.text

    owner.sh(repair)
    owner.its_time_comes("backup")
    [all_clear] = owner.news()
    assert "recovered after 2 failures" in all_clear.text


def test_the_prune_waits_for_the_backup_and_a_cancel_leaves_no_lock(owner, machine):
    owner.sh("truncate --size 1T site/endless")
    machine.ask("/run backup", "backup-1")
    # restic writes its lock a moment before it is ready to remove it on a signal.
    wait_for(lambda: any("site/endless" in str(each.open_files()) for each in machine.workers()))
    assert [*machine.home.glob("repo/locks/*")]
    machine.ask("/run prune", "lock restic")
    machine.run("cancel", "backup-1")
    assert machine.ended("prune-2")["state"] == "completed"
    assert owner.sh(f"{RESTIC} list locks --no-lock --quiet") == ""
