"""A run with all that its messages show, and those messages in full: with steps and offers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from actions.runs.reconciler import Finding
from bot.texts import pipelines, replies, results, runs
from bot.texts.message import Button, Line, Message
from bot.texts.times import LocalTime
from store.cause import Cause
from store.runs import Run
from store.steps import StepRuns


@dataclass(frozen=True, slots=True)
class RunView:
    """Plain data, which `bot.delivery.run_reader` gathers. It holds only what may be shared now."""

    run: Run
    time: LocalTime
    steps: StepRuns = ()
    output: Sequence[str] = ()
    """The last lines of the run's output, or of the step that matters most."""
    offers: Sequence[Button] = ()
    """What can be done next, beside the run's own buttons."""
    offered_by: int | None = None
    """The run that offered this one. A retry counts as that run's offer too."""
    is_barred: bool = False
    """Actions would be offered on its branch, but that is not cleared."""
    remarks: Sequence[Line] = ()
    documents: Sequence[Button] = ()
    """These two are what a feature adds about the work of a run that has ended."""
    layout: Callable[[Message, Run, StepRuns], Message] | None = None
    """A feature's pure function that lists the steps in its own way."""

    @property
    def tail(self) -> Sequence[str]:
        """The output for a message that tells the end, unless the list of steps says enough."""
        is_summed_up = self.run.cause not in (Cause.STEP, Cause.NO_PROOF) and self.steps
        return () if is_summed_up else self.output

    def with_steps(self, said: Message) -> Message:
        if self.layout:
            return self.layout(said, self.run, self.steps)
        said = replace(said, buttons=[*self.documents, *said.buttons])
        said = results.with_its_work(said, self.run, self.remarks)
        return pipelines.with_steps(said, self.run, self.steps)

    def with_offers(self, said: Message) -> Message:
        source = self.offered_by
        own = [runs.offered_by(source, each) if source else each for each in said.buttons]
        if self.is_barred:
            said, own = said.with_lines(results.BARRED), [b for b in own if b.words[0] != "offer"]
        return replace(said, buttons=[*own, *self.offers])


def card(view: RunView, remark: str | None = None) -> Message:
    """The message that follows a run by edits, without its steps and offers."""
    run = view.run
    tail = view.output if run.is_open else view.tail if run.state == "completed" else ()
    return runs.card(run, view.time, tail).with_lines(replies.remark(remark) if remark else None)


def result(view: RunView) -> Message:
    return view.with_offers(view.with_steps(runs.result(view.run, view.time, view.tail)))


def alert(view: RunView) -> Message:
    return view.with_steps(view.with_offers(runs.alert(view.run, view.time, view.tail)))


def record(view: RunView, finding: Finding) -> Message:
    """All that is known of a run, with what the judge finds now."""
    tail = view.tail if view.run.state == "failed" else ()
    return view.with_offers(view.with_steps(runs.record(finding, view.time, tail)))
