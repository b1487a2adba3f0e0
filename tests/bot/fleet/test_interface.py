"""A hub's terminal keeps the exit statuses, JSON fields and audit entries of every release."""

from tests.bot.fleet.rig import needs_the_server
from tests.released import commands

pytestmark = needs_the_server


def started(fleet, name):
    member = fleet.join(name)
    member.configure(commands.SETTINGS)
    fleet.start(name, member)
    return member


def test_nothing_of_any_release_is_lost(fleet):
    fleet.serve()
    lost = commands.lost("hub", set(commands.of_a_hub(fleet, started(fleet, "web1"))))
    assert not lost, "\n".join(lost)
