import pytest

from tests.rig.machine import is_running, until, wait_for

HEADING = "Work on another machine"


@pytest.mark.parametrize("flag", ["-tt", "-T"])
def test_a_cancel_reaches_the_far_end_only_with_a_terminal(owner, machine, far_home, flag):
    script = far_home / "reindex.sh"
    script.write_text(f"#!/bin/sh\necho $$ > pid.new; mv pid.new pid; {until('go')}; touch done\n")
    script.chmod(0o755)
    owner.follow(HEADING, {"web.example.com": "far", "-tt": flag})
    machine.ask("/run reindex", "reindex-1")
    try:
        wait_for((far_home / "pid").exists)
        machine.run("cancel", "reindex")
        assert machine.ended("reindex-1")["state"] == "cancelled"
        if flag == "-tt":
            wait_for(lambda: not is_running(int((far_home / "pid").read_text())))
    finally:
        machine.touch("far/go")
    wait_for(lambda: not is_running(int((far_home / "pid").read_text())))
    assert (far_home / "done").exists() == (flag == "-T")


def test_a_vanished_file_passes_and_a_copy_that_cannot_be_made_rings(owner, machine, far_home):
    slowly = {"web.example.com": "far", '"-a",': '"-a", "--bwlimit=1m",'}
    owner.follow(HEADING, slowly)
    owner.sh("head -c 5M /dev/urandom > site/a-video; touch site/session")
    owner.serve(due="mirror")
    wait_for(lambda: [*far_home.glob("mirror/.a-video*")])
    owner.sh("rm site/session")
    record = machine.ended("mirror-1")
    assert (record["state"], record["exit_code"]) == ("completed", 24)
    assert (far_home / "mirror/index.html").read_text() == "one\n"
    assert owner.news() == []

    owner.sh("rm -r far/mirror; touch far/mirror")
    owner.its_time_comes("mirror")
    [alert] = owner.news()
    assert "rsync error" in alert.text
