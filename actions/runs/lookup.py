"""Which run a word means, in chat and at the terminal alike."""

from actions.base.refusal import Refusal
from actions.base.values import as_number
from actions.catalogue.catalogue import SELF_TEST, Catalogue
from actions.runs import drill
from store import runs
from store.database import Reader
from store.runs import Run

_BUILT_IN_WITH_RUNS = (SELF_TEST, drill.NAME)


async def find_run(db: Reader, word: str) -> Run:
    """A run by its id, or by its number alone."""
    run = await runs.by_id(db, word)
    if run is None and (number := as_number(word)) is not None:
        run = await runs.by_number(db, number)
    if run is None:
        raise Refusal("No such run", "Look at status for the ids of open and recent runs.", word)
    return run


async def run_or_action(db: Reader, catalogue: Catalogue, word: str) -> Run | str:
    """A run by its id, else an action's newest open or latest run, else the action's name."""
    try:
        return await find_run(db, word)
    except Refusal as no_such_run:
        try:
            name = word if word in _BUILT_IN_WITH_RUNS else catalogue.find(word)
        except Refusal:
            raise no_such_run from None
    # With `overlap`, the latest may have ended while an earlier one is still there to cancel.
    under_way = [run for run in await runs.still_open(db) if run.action == name]
    return under_way[-1] if under_way else await runs.latest_of(db, name) or name


async def named_run(db: Reader, catalogue: Catalogue, word: str) -> Run:
    if not isinstance(found := await run_or_action(db, catalogue, word), Run):
        raise Refusal(f"{found} has no runs on record", "Start it first.")
    return found
