"""Plays scenarios, and shrinks one that fails."""

import logging
import traceback

from tests.simulation.inspection import Breach
from tests.simulation.world import World


class _Errors(logging.Handler):
    """The product outlives an error in a wording or in the background, and only logs it."""

    def __init__(self, world):
        super().__init__(logging.WARNING)
        self._world = world

    def emit(self, record):
        if not record.getMessage().startswith(("Could not send", "No link", "The settings have")):
            self._world.breach(f"error: {self.format(record)}")


def play(stage, scenario, log=None):
    """Return the first breach, if there was one, and a count of all that was reached."""
    world = World(stage, scenario, log)
    logging.root.addHandler(errors := _Errors(world))
    try:
        stage.run(world.play())
    except Breach as breach:
        return str(breach), world.reached
    except Exception:
        return f"crash: {traceback.format_exc()}", world.reached
    finally:
        logging.root.removeHandler(errors)
    return None, world.reached


def kind_of(breach):
    return breach and breach.partition(":")[0]


def shrunk(stage, scenario):
    """A scenario with the same kind of breach, from which nothing more can be taken."""
    kind = kind_of(play(stage, scenario)[0])
    while True:
        failing = (each for each in scenario.simpler() if kind_of(play(stage, each)[0]) == kind)
        if (simpler := next(failing, None)) is None:
            return scenario
        scenario = simpler
