"""The steps of docs/guides/setup.md, under a live systemd."""

from tests.rig.bot_api import OPERATOR
from tests.vm.guest import action


def test_init_writes_private_settings_and_greets_the_operator(guest):
    assert "@vigil_bot" in guest.said_by_init
    assert guest.modes_after_init == ["600", "600"]
    assert guest.api.messages[0].chat == OPERATOR


def test_the_installed_service_answers_and_doctor_finds_no_error(guest):
    states = guest.sh("systemctl --user is-enabled runvigil; systemctl --user is-active runvigil")
    assert states.split() == ["enabled", "active"]
    assert "lingering is on" in guest.said_by_install
    guest.ask("/self_test", "✅", "self-test")

    doctor = guest.json("doctor")
    levels = {finding["check"]: finding["level"] for finding in doctor["findings"]}
    assert doctor["exit_code"] == 0, doctor
    assert (levels["service"], levels["unit"]) == ("ok", "ok")


def test_a_run_goes_on_through_a_restart_and_its_failure_is_told_once(guest):
    waits = "echo $$ >> survivor.starts; until [ -e restarted ]; do sleep 1; done; exit 3"
    guest.configure(action("survivor", waits))
    guest.ask("/run survivor", "survivor-")
    guest.wait_until("test -s survivor.starts")

    guest.sh("systemctl --user restart runvigil; kill -0 $(cat survivor.starts); touch restarted")

    guest.told("❌", "survivor-", "exit 3")
    guest.drain()
    card, alert = guest.api.matching("survivor-", "exit 3")
    assert "exit 3" not in card.versions[0]  # It was only edited.
    assert not alert.silent
    assert len(guest.sh("cat survivor.starts").split()) == 1
