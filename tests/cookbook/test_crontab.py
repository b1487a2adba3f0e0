from tests.cookbook.recipes import blocks
from tests.rig.machine import RUNVIGIL

HEADING = "Moving a crontab"


def test_a_crontab_is_moved_by_the_three_commands(owner, machine):
    (machine.home / "tab").write_text(blocks(HEADING, "crontab")[0])
    owner.sh("crontab -n tab; mkdir backups")
    machine.program("crontab", "case $1 in -l) cat tab;; -e) : > tab;; esac")  # Never the real one.
    said = owner.sh(*blocks(HEADING, "sh"))
    assert "paused: tar, echo" in said

    owner.serve()
    owner.its_time_comes("echo")
    owner.its_time_comes("tar")
    assert "site/index.html" in owner.sh("tar tzf backups/site-$(date +%F).tgz")
    assert owner.sh("cat boots.log") == "up\n"
    [note] = owner.news()
    assert ("unpaused" in note.text, note.silent) == (True, True)

    owner.sh("rm -r backups")
    owner.its_time_comes("tar")
    [alert] = owner.news()
    assert "❌ tar" in alert.text


def test_a_line_that_stays_in_the_crontab_rings_once_and_recovers(owner, machine):
    command = blocks(HEADING, "crontab")[1].split(maxsplit=5)[5]
    owner.sh(f"mkdir -p .local/bin; ln -s {RUNVIGIL} .local/bin")
    owner.serve()
    machine.program("sync.sh", "exit 7")
    assert owner.sh(f"for _ in 1 2; do {command.strip()} || echo $?; done") == "7\n7\n"
    [alert] = owner.news()
    assert "Check the VPN" in alert.text

    machine.program("sync.sh", "echo ok")
    assert owner.sh(command) == "ok\n"
    [all_clear] = owner.news()
    assert "recovered" in all_clear.text
