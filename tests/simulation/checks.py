"""What must hold at a quiet moment, on plain records. Nothing here knows the product.

Each check yields a sentence for each breach. The simulation and the crash test share them.
"""

from dataclasses import dataclass, field
from math import inf

ALL_CLEAR = "all-clear"
SET_ASIDE = "set aside"
"""An alert's last edit, after a dismissal or a removal. It claims no recovery."""

_OF_RESULTS = {"failing", "flapping"}


@dataclass
class Incident:
    """One trouble of a subject, from its start to its end. Those of a subject may overlap."""

    kinds: set[str]
    """All that it has been, as "failing" and then "flapping"."""
    began: float
    ended: float = inf
    failures: list[float] = field(default_factory=list)
    """When each of its runs failed."""
    is_owed: bool = True
    """False for one that may stay in the history: it was muted throughout, or below alert_after."""
    is_set_aside: bool = False


@dataclass
class Truth:
    """Of one subject."""

    incidents: list[Incident] = field(default_factory=list)
    """In the order in which they began."""
    wrong: set[str] = field(default_factory=set)
    """The kinds of what is wrong now."""
    causes: list[float] = field(default_factory=list)
    """When there was cause to ring: an incident's start, a failed run by hand, a mute's end."""
    is_muted: bool = False

    @property
    def failures(self):
        return sum(len(each.failures) for each in self.incidents)


@dataclass(frozen=True)
class Word:
    """What one message, or one edit, said of one subject. A digest has one for each."""

    subject: str
    says: str
    """A kind of problem, ALL_CLEAR or SET_ASIDE."""
    at: float
    failures: int = 0
    """All that it counts, since the channel's last all-clear of this subject."""
    rang: bool = True
    is_a_repeat: bool = False
    """It is marked as a possible repeat."""
    can_be_edited: bool = False
    """If so, its count must keep up."""
    is_acknowledged: bool = True
    """False if the sender cannot know that it arrived."""
    lag: float = 0
    """On top of its channel's, as when a hub speaks of a machine that is out of reach."""

    @property
    def closes(self):
        return self.says in (ALL_CLEAR, SET_ASIDE)


@dataclass
class Channel:
    name: str
    words: list[Word] = field(default_factory=list)
    is_reachable: bool = True
    """If not, what it was told must have been true, and may be out of date."""
    is_a_fallback: bool = False
    """It need not hear of every incident."""
    doubts: int = 0
    """How many marked repeats of a subject there is cause for: sends that were cut short."""
    lag: float = 0
    """The seconds by which a word may be out of date when it arrives."""

    def about(self, subject):
        return [word for word in self.words if word.subject == subject]


@dataclass(frozen=True)
class View:
    name: str
    wrong: dict[str, set[str]]
    """The kinds that it shows, by subject."""
    has_kinds: bool = True
    """False for one that only says which subjects are well."""


def breaches(truths, channels, views, history, starts):
    """All five checks. See each for its arguments."""
    yield from green_is_true(truths, views)
    yield from the_last_word_is_true(truths, channels)
    yield from every_failure_is_counted(truths, channels, history)
    yield from nothing_rang_twice(truths, channels)
    yield from nothing_ran_twice(starts)


def green_is_true(truths, views):
    """And so is red. `truths` has a Truth for each subject."""
    for view in views:
        for subject in sorted({*truths, *view.wrong}):
            shown = view.wrong.get(subject, set())
            wrong = truths[subject].wrong if subject in truths else set()
            if shown != wrong if view.has_kinds else bool(shown) != bool(wrong):
                fault = "false green" if wrong - shown else "false red"
                yield f"{fault}: {view.name} has {sorted(shown)} for {subject}, not {sorted(wrong)}"


def the_last_word_is_true(truths, channels):
    """Each word was true when it was said, and the last one still is."""
    for channel, subject, truth, words in _each(truths, channels):
        for word in words:
            if not _was_true(word, truth, channel.lag + word.lag):
                yield f"untrue word: {channel.name} was told {word}"
        if truth.is_muted or not channel.is_reachable:
            continue
        last = words[-1] if words else None
        is_owed = any(each.is_owed and each.ended == inf for each in truth.incidents)
        if last and not last.closes:
            if last.says not in truth.wrong and (is_owed or not _may_stand(last, truth)):
                yield f"stale word: {channel.name} last heard that {subject} is {last.says}"
        elif is_owed and not channel.is_a_fallback:
            yield f"silence: {channel.name} does not know that {subject} is {sorted(truth.wrong)}"


def _was_true(word, truth, lag):
    earliest = word.at - lag
    if word.closes:
        ended = [each for each in truth.incidents if each.ended <= word.at]
        if word.says == ALL_CLEAR:
            ended = [each for each in ended if not each.is_set_aside]
        still = (each.began < earliest and each.ended > word.at for each in truth.incidents)
        return bool(ended) and not any(still)
    return any(
        word.says in each.kinds and each.began <= word.at and each.ended >= earliest
        for each in truth.incidents
    )


def _may_stand(alert, truth):
    """What was set aside gets no all-clear, so an alert that cannot be edited stays."""
    kinds = _OF_RESULTS if alert.says in _OF_RESULTS else {alert.says}
    alike = [each for each in truth.incidents if kinds & each.kinds]
    its_own = [each for each in alike if alert.says in each.kinds and each.began <= alert.at]
    return not alert.can_be_edited and any(e.is_set_aside for e in its_own[-1:] + alike[-1:])


def every_failure_is_counted(truths, channels, history):
    """`history` has the failed runs on record, by subject. A channel counts whole incidents."""
    for subject in sorted({*truths, *history}):
        failures = truths[subject].failures if subject in truths else 0
        if (on_record := history.get(subject, 0)) != failures:
            yield f"miscount: the history has {on_record} of {subject}, not {failures}"
    for channel, subject, truth, words in _each(truths, channels):
        if fault := _miscount(channel, truth, words):
            yield f"miscount: on {channel.name}, of {subject}, {fault}"


def _miscount(channel, truth, words):
    """Follow each way in which the words could account for the incidents, in their order."""
    incidents = [each for each in truth.incidents if each.failures]
    may_skip = [
        channel.is_a_fallback or not each.is_owed or each.is_set_aside for each in incidents
    ]
    settled = before = {0}  # How many incidents the all-clears so far may have dealt with.
    for word in words:
        starts = settled | before if word.is_a_repeat else settled
        earliest = word.at - channel.lag - word.lag
        ends = {
            end
            for start in starts
            for end, count in _counts(incidents, may_skip, start, earliest, word.at)
            if count == word.failures
        }
        if not ends:
            return f"{word} counts {word.failures}, with {_listed(incidents[min(starts) :])}"
        if word.closes:
            before, settled = starts, ends if word.is_acknowledged else ends | starts
        else:  # An alert that is set aside may get no last word, and has counted what it names.
            settled = starts | ends if _may_be_the_last(word, truth) else starts
    if truth.is_muted or not channel.is_reachable:
        return None
    last = words[-1] if words else None
    if last and not last.closes and last.can_be_edited:
        counts = {n for start in settled for _, n in _counts(incidents, may_skip, start, inf, inf)}
        if last.failures not in counts:
            return f"the alert counts {last.failures}, with {_listed(incidents[min(settled) :])}"
    elif not truth.wrong and not all(may_skip[max(settled) :]):
        return f"nothing counts {_listed(incidents[max(settled) :])}"
    return None


def _may_be_the_last(alert, truth):
    its_own = (e for e in truth.incidents if alert.says in e.kinds and e.is_set_aside)
    return not alert.can_be_edited and any(e.began <= alert.at <= e.ended for e in its_own)


def _counts(incidents, may_skip, start, earliest, latest):
    """Yield (end, count) for each true count of incidents[start:end], as of a time in a range."""
    totals = {0}
    for end in range(start, len(incidents) + 1):
        following = incidents[end].failures if end < len(incidents) else []
        if not following or following[0] >= earliest:
            yield from ((end, total) for total in totals)
        if not following or following[0] > latest:
            return
        least, most = sum(at < earliest for at in following), sum(at <= latest for at in following)
        partly = range(max(least, 1), min(most + 1, len(following)))
        yield from ((end + 1, total + part) for total in totals for part in partly)
        if most < len(following):
            return
        can_be_left_out = may_skip[end] and inf > incidents[end].ended <= latest
        totals = {total + most for total in totals} | (totals if can_be_left_out else set())


def _listed(incidents):
    return f"incidents of {[len(each.failures) for each in incidents]} failures"


def nothing_rang_twice(truths, channels):
    """Each alert that rings has a cause of its own, and each all-clear an end of its own."""
    for channel, subject, truth, words in _each(truths, channels):
        repeats = sum(word.is_a_repeat for word in words)
        if repeats > channel.doubts:
            yield f"rang twice: {channel.name} had {repeats} repeats of {subject}, with no cause"
        ends = [each.ended for each in truth.incidents]
        for closes, causes in ((False, truth.causes), (True, ends)):
            unused, previous = sorted(causes), -inf
            for word in words:
                if word.closes != closes or not word.rang or word.is_a_repeat:
                    continue
                unused = [at for at in unused if at >= previous - channel.lag]
                if not unused or unused.pop(0) > word.at:
                    yield f"rang twice: {channel.name} had no cause for {word}"
                    break
                previous = word.at - word.lag


def nothing_ran_twice(starts):
    """`starts` says how often work began for each due time, request or attempt."""
    for what, times in starts.items():
        if times > 1:
            yield f"ran twice: {what} ran {times} times"


def _each(truths, channels):
    for channel in channels:
        for subject in sorted({*truths, *(word.subject for word in channel.words)}):
            yield channel, subject, truths.get(subject) or Truth(), channel.about(subject)
