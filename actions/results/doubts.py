"""What speaks against an action that a result offers: cautions, or commits that are not cleared."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from actions.base.refusal import Refusal
from actions.results import cleaning, offered
from actions.runs.folder import RunFolder
from store import runs
from store.database import Store
from store.report import BY_GRAVITY, Caution
from store.runs import Run


@dataclass(frozen=True, slots=True)
class Doubts:
    cautioned: Sequence[Run] = ()
    uncleared: Run | None = None
    """The last run that put agents' commits on the branch, if those are not cleared."""

    @property
    def cautions(self) -> list[Caution]:
        """Each once, the gravest first, and without its quote."""
        found: list[Caution] = []
        for run in self.cautioned:
            bare = (replace(c, quote=None, quote_withheld=False) for c in run.report.cautions or [])
            found += (each for each in bare if each not in found)
        return sorted(found, key=lambda each: BY_GRAVITY.index(each.kind))

    @property
    def digest(self) -> str:
        """A confirmation holds only while this stays the same. Empty if there is no caution."""
        known = [(run.number, run.report.cautions) for run in self.cautioned]
        return hashlib.sha256(ascii(known).encode()).hexdigest() if known else ""

    def refuse_if_uncleared(self) -> None:
        if (run := self.uncleared) is None:
            return
        if run.is_open:
            raise Refusal(f"{run.run_id} is still at work on that branch", "Wait for its result.")
        raise Refusal(
            f"The branch of {run.run_id} may hold a secret or a protected change",
            "Nothing was started. Its status says why. Resume or discard it, or check it by hand.",
        )


async def about(store: Store, holder: Run) -> Doubts:
    """Of a run, its later attempts, the runs offered on its branch, and the branch it grew from."""
    own = await cleaning.branches_of(store.read, holder)
    on_it = {holder.number: holder} | {
        run.number: run for run in own.runs if run.report.branch == holder.report.branch
    }
    in_order = [on_it[number] for number in sorted(on_it)]
    checked = [run for run in in_order if run.report.is_cleared is not None]
    # An earlier attempt's cautions are judged anew by the run that resumed it.
    counted = [run for run in in_order if run.number >= holder.number or run.report.offered_by]
    number = offered.offerer(RunFolder.of(store.folder, holder.number), holder)
    if source := await runs.by_number(store.read, number or 0):
        counted[:0] = (await about(store, source)).cautioned
    uncleared = checked[-1] if checked and not checked[-1].report.is_cleared else None
    return Doubts([run for run in counted if run.report.cautions], uncleared)


async def raised_since_it_was_asked(store: Store, run: Run) -> str | None:
    """Why an offered run that has waited must not start, if its branch has come into doubt."""
    folder, first = RunFolder.of(store.folder, run.number), run.first_number
    holder = await runs.by_number(store.read, offered.offerer(folder, run) or 0)
    launch = offered.frozen_launch(folder) if holder else None
    if holder is None or (launch and launch.outcome):  # A clean-up is owed whatever has happened.
        return None
    asked, doubted = await runs.by_number(store.read, first) or run, await about(store, holder)
    for other in filter(None, [doubted.uncleared, *doubted.cautioned]):
        is_new = other.completed_at is None or other.completed_at > asked.triggered_at
        if is_new and other.first_number != first:
            return f"while it waited, {other.run_id} put its branch in doubt: see that run first"
    return None
