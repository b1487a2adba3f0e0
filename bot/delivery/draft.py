"""A notice that is about to be worded, with the means to look up what it is about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from actions.catalogue import offers
from actions.jobs import schedules
from actions.results import account, cleaning, offered
from bot.agents import backlog_texts
from bot.app import App
from bot.texts import pipelines, results, status
from bot.texts import runs as run_texts
from bot.texts.message import Message
from bot.texts.times import LocalTime
from store import runs, steps
from store.cause import CHANGED_NOTHING, Cause
from store.outbox import StoredNotice
from store.runs import Run, Sharing


@dataclass(frozen=True, slots=True)
class NotYet:
    """Something better can be said in a moment. A revision of the notice ends the wait."""

    seconds: float


Composed = Message | NotYet | None
"""None: events have overtaken the notice, and it need not be sent."""


@dataclass(frozen=True, slots=True)
class Draft:
    app: App
    notice: StoredNotice
    view: LocalTime
    goes_to_the_alert_chat: bool
    about: Run | None = None
    plan: steps.StepRuns = ()
    below: account.Speakers = ()
    incomplete: frozenset[int] = frozenset()
    """A backlog's completed tasks whose results show what their workers could not do."""

    async def on(self, run: Run) -> "Draft":
        plan = await steps.with_children(self.app.store.read, run.number)
        below = [] if run.is_open else await account.speakers(self.app.store.read, run, plan)
        d = replace(self, about=self.app.as_shared_now(run), plan=plan, below=below)
        if not d.is_a_backlog or d.run.share_output == "none":
            return d
        done = (task for _, task in plan if task and task.state == "completed")
        return replace(d, incomplete=await account.incomplete(self.app.store, done))

    @property
    def run(self) -> Run:
        assert self.about is not None
        return self.about

    async def runs(self, numbers: Sequence[int]) -> list[Run]:
        found = [await runs.by_number(self.app.store.read, n) for n in numbers]
        return [run for run in found if run]

    def latest_output(self) -> list[str]:
        """A pipeline's own transcript only names its steps, until its proof is checked."""
        children = [child for _, child in self.plan if child]
        if self.run.own_reason == CHANGED_NOTHING:
            return account.last_words(self.said("tail", "file"))
        if not children or self.run.cause == Cause.NO_PROOF:
            return self.app.shared_tail(self.run)
        work = [child for step, child in self.plan if child and not step.is_a_clean_up]
        failed = [child for child in children if child.state == "failed"]
        if not (all(child.state == "completed" or child.was_skipped for child in work) and failed):
            children = work or children  # A clean-up's words never hide those of a failed step.
        return self.app.shared_tail(max(children, key=lambda child: child.number))

    def tail(self) -> list[str]:
        """For the message that tells the end, in which a list of steps says enough of a success."""
        is_summed_up = self.run.cause not in (Cause.STEP, Cause.NO_PROOF) and self.plan
        return [] if is_summed_up else self.latest_output()

    @property
    def is_a_backlog(self) -> bool:
        return self.run.report.tasks_done_before is not None

    def with_steps(self, said: Message) -> Message:
        if self.is_a_backlog:
            return backlog_texts.digest(said, self.run, self.plan, self.incomplete)
        return pipelines.with_steps(self._with_its_work(said), self.run, self.plan)

    def _with_its_work(self, told: Message) -> Message:
        run = self.run
        if run.is_open or run.is_pruned or run.imported:
            return told
        is_for_files = run.share_output == "file"
        folder, said = self.app.folder(run), self.said("tail", "file")
        names = account.documents_of(folder, self.said("file")) if is_for_files else []
        return results.with_its_work(told, run, said, names)

    def said(self, *sharing: Sharing) -> list[account.Remarks]:
        """The answers of the run and of those below it, as far as they share their output so."""
        if self.run.share_output not in sharing:
            return []
        speakers = [(self.run.action, self.run), *self.below]
        allowed = [s for s in speakers if self.app.as_shared_now(s[1]).share_output in sharing]
        return account.heard(self.app.store.folder, allowed)

    def with_offers(self, said: Message) -> Message:
        run, buttons = self.run, said.buttons
        has_ended_badly = run.state in ("failed", "cancelled")
        source = offered.offerer(self.app.folder(run), run) if has_ended_badly else None
        if source:  # Its Retry too is for that branch.
            buttons = [run_texts.offered_by(source, each) for each in buttons]
        holder = run.report.offered_by or (run.number if run.report.branch else source)
        skipped, more = offers.skipped_clean_ups(run, self.plan), []
        for offer in offers.after(run, self.plan, self.app.settings.actions):
            button = run_texts.offer_button(offer)
            by = run.number if offer.action in skipped else holder
            more.append(run_texts.offered_by(by, button) if by else button)
        discard = [results.discard_button(run)] if cleaning.has_a_branch(run) else []
        return replace(said, buttons=[*buttons, *more, *discard])

    async def with_schedules(self, said: Message, action: str) -> Message:
        times = await self.upcoming()
        own = [time for time in times if time.action == action]
        return said.with_lines(status.next_due(own, self.view), status.paused(times, self.view))

    async def upcoming(self) -> list[schedules.Upcoming]:
        rules = self.app.settings.schedules
        return await schedules.upcoming(self.app.store.read, rules, self.view.now)
