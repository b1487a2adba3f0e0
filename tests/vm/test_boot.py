"""What a boot starts, with nobody logged in."""

from datetime import UTC, datetime, timedelta

from tests.vm.guest import action, wait_for


def test_a_boot_runs_its_job_and_one_missed_time_and_a_restart_repeats_neither(guest):
    def witnessed(name, keys):
        return action(name, f"echo {name} > /dev/ttyS2", keys)

    def starts():
        words = guest.witness.read_text().split()
        return [words.count(name) for name in ("at-boot", "catches-up", "lets-go")]

    first = datetime.now(UTC) + timedelta(hours=2)
    twice = f'schedule = "{first.minute} {first.hour},{(first.hour + 1) % 24} * * *"'
    guest.configure(
        witnessed("at-boot", 'schedule = "@reboot"')
        + witnessed("catches-up", f"{twice}\ncatch_up = true")
        + witnessed("lets-go", f"{twice}\ngrace = 1")
    )
    wait_for(lambda: guest.rows("SELECT 1 FROM marks WHERE kind = 'next' AND name = 'catches-up'"))
    guest.drain()
    assert starts() == [0, 0, 0]
    seen = len(guest.api.messages)

    guest.cut_power()
    guest.boot(hours_later=4)
    try:
        wait_for(lambda: all(starts()[:2]))
        guest.told("lets-go is late", "runvigil was down", after=seen)
        guest.drain()
        guest.sh("systemctl --user restart runvigil")
        guest.ask("/jobs", "catches-up")
        guest.drain()
        assert starts() == [1, 1, 0]
        assert len(guest.api.matching("is late", after=seen)) == 1
    finally:
        guest.sh("sudo date --set '4 hours ago'")
        guest.configure()
