"""Every verb, flag, exit status, setting, chat command and JSON field of a release still holds."""

from tests.released import commands, interface
from tests.released.declared import declared
from tests.released.test_released import RELEASES


def test_nothing_of_any_release_is_lost(machine, gateway):
    found = set(declared())
    found |= set(interface.answered(machine, gateway, found))
    for release in RELEASES:
        listed = (interface.LISTS / f"{release.name}.txt").read_text().splitlines()
        lost = interface.lost(listed, found)
        assert not lost, "\n".join([f"Lost since {release.name}:", *lost])


def test_the_audit_says_of_each_command_what_it_said(machine):
    lost = commands.lost("audit", set(commands.of_the_audit(machine)))
    assert not lost, "\n".join(lost)
