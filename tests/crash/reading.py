"""Reads the alert chat, strictly. A text with a line of no known form is `Unreadable`."""

import re
from collections import defaultdict
from typing import NamedTuple

from tests.simulation.checks import ALL_CLEAR, SET_ASIDE

REPEAT = "↻ possible repeat: you may have it"
ALARM, ALARM_IS_OVER, NOT_RUN, DELIVERY_IS_BACK = "alarm", "alarm is over", "not run", "delivery"
OF_RUNVIGIL = ALARM, ALARM_IS_OVER, NOT_RUN, DELIVERY_IS_BACK
TRANSCRIPT_IS_OVER = "transcript is over"

_RUN = r"(?:web\d:)?[a-z]+-\d+"
_OF_A_RUN = rf"(?:[\w#]+(?: \d)*: )?(?P<about>{_RUN})"
"""A cron line's or a pipeline's name may come first."""
_FAILURES = r"(?P<failures>\d+) failures?"
_COUNT = rf"{_FAILURES}(?: in a row)? since [^·]+(?:· latest (?P<about>{_RUN}))?"
_DUE = r"(?P<name>[\w ]+): (?P<times>\d+) times?, from .+"
_LAST_FAILURE = "The last failure: .+"
_NO_TRANSCRIPT = "could not write its transcript: .+"
_BELOW_A_FAILURE = [
    _COUNT,
    r"(?P<lapsed>It no longer counts, after a day\.)",
    rf"❌ {_RUN} failed(?:[ :].*)?",  # A step, or a later failure with another cause.
    rf"(?:✅|⏹|▶️|⏳) {_RUN} (?:completed|cancelled|started|triggered)",
    r"▫️ \w+ not started",
    r"(?:⚠️|❌) its clean-up .+",
    rf"⚠️ .+ (?:clean-up: .+|{_NO_TRANSCRIPT})",
    r"(?:no heartbeat|heartbeat \d.*)",
    r"\d{5}",  # A cron line's ticket.
]
_FORMS = [
    # What it says, its first line, and the lines that may follow.
    ("failing", rf"❌ {_OF_A_RUN} failed[ :].+", _BELOW_A_FAILURE),
    (
        "flapping",
        r"🔀 \w+ is flapping: \d+ of its last \d+ runs failed",
        ["[🟥🟩]+", _COUNT, _LAST_FAILURE, r"I will tell you when 5 runs in a row agree\."],
    ),
    (
        ALL_CLEAR,
        rf"✅ {_OF_A_RUN} (?:recovered|is steady again: 5 passes in a row,)"
        rf" after {_FAILURES} since .+",
        [_LAST_FAILURE],
    ),
    ("fault", rf"⚠️ {_OF_A_RUN} {_NO_TRANSCRIPT}", ["The run and its deadline are unaffected.+"]),
    (
        TRANSCRIPT_IS_OVER,
        rf"(?:✅(?=.* has completed)|⏹) {_OF_A_RUN} (?:has completed|has failed|was cancelled).*",
        [f"It was broken from .+: {_NO_TRANSCRIPT}"],
    ),
    (
        "late",
        r"⏰ (?P<about>\w+) is late: it was due at .+, and has not come",
        [r"Check its crontab line, and that cron runs\."],
    ),
    (
        "stalled",
        r"⚠️ (?P<about>entry-\d+) stalled: no checked evidence by its checkpoint.+",
        ["storm · Cron · nothing", "(?:expected|advice): none"],
    ),
    ("silent", r"📡 (?P<about>web\d) is silent: last seen .+", ["What runs there is unknown.+"]),
    (ALL_CLEAR, r"✅ (?P<about>web\d) is back", ["It was silent from .+"]),
    (
        ALARM,
        "🚨 runvigil cannot (?:do its job|start): .+",
        ["Failing: .+", "Runs under way go on.+"],
    ),
    (
        ALARM_IS_OVER,
        "✅ all clear: runvigil works again, after .+",
        ["From .+", "Due meanwhile, and not run:", _DUE],
    ),
    (
        NOT_RUN,
        "❌ Due and not run, since it could not be recorded",
        [_DUE, "The .+", "No space .+"],
    ),
    (DELIVERY_IS_BACK, r"✅ Delivery is back\. It was out for .+", ["From .+"]),
    (None, r"⏸ User \d+ \(\d+\) paused \w+|➕ web\d joined the fleet", []),
]
_DIGESTS = [
    # What it says of each, its first line, and one of the entries that the other lines list.
    (
        "failing",
        r"❌ (\d+) runs failed",
        rf"(?P<about>{_RUN})(?: \([\w:# ]+\))?(?: ×(?P<failures>\d+))?",
    ),
    ("stalled", r"⚠️ (\d+) in the ledger stalled", r"(?P<about>entry-\d+)"),
    ("silent", r"📡 (\d+) machines are silent", r"(?P<about>web\d)"),
    (ALL_CLEAR, r"✅ (\d+) machines are back", r"(?P<about>web\d)"),
]


class Unreadable(Exception):
    pass


class Text(NamedTuple):
    """A message or an edit, as the Bot API got it."""

    text: str
    at: float
    is_an_edit: bool = False
    is_silent: bool = False
    is_acknowledged: bool = True

    @property
    def is_a_repeat(self):
        return REPEAT in self.text.splitlines()


class Claim(NamedTuple):
    """What a text says of one run, job, ledger entry or machine, or else of runvigil."""

    text: Text
    says: str
    about: str | None
    failures: int = 0
    is_in_a_digest: bool = False
    not_run: tuple[tuple[str, int], ...] = ()
    """For a job's name, how many of its due times had no run."""


def texts_in(api, chat, is_acknowledged=lambda message: True, origin=0):
    """In the order of their arrival. `origin` is added to the Bot API's monotonic times."""
    edited_at = defaultdict(list)
    for method, params, at in api.calls:
        if method == "editMessageText" and params["chat_id"] == chat:
            edited_at[params["message_id"], params["text"]].append(at)
    found = []
    for sent in api.matching(chat=chat):
        found.append(Text(sent.versions[0], sent.at, False, sent.silent, is_acknowledged(sent)))
        for text in sent.versions[1:]:
            at = min(at for at in edited_at[sent.id, text] if at > found[-1].at)
            found.append(Text(text, at, is_an_edit=True))
    return sorted((text._replace(at=text.at + origin) for text in found), key=lambda text: text.at)


def read_all(texts):
    """Return the claims, and a line for each text that is unreadable."""
    claims, unreadable = [], []
    for text in texts:
        try:
            claims += read(text)
        except Unreadable as line:
            unreadable.append(f"{str(line)!r} in {text.text!r}")
    return claims, unreadable


def read(text):
    head, *rest = (line for line in text.text.splitlines() if line != REPEAT)
    for says, first, entry in _DIGESTS:
        if found := re.fullmatch(first, head):
            claims = [_claim(text, says, [each], True) for each in _entries(entry, rest)]
            if sum(claim.failures or 1 for claim in claims) != int(found[1]):
                raise Unreadable(head)
            return claims
    for says, first, others in _FORMS:
        if found := re.fullmatch(first, head):
            lines = [found, *(_one_of(others, line) for line in rest)]
            return [_claim(text, says, lines, False)] if says else []
    raise Unreadable(head)


def _entries(entry, lines):
    """A line may begin with the reason that its entries share."""
    for line in lines:
        for listed in line.rpartition(": ")[2].split(", "):
            yield _one_of([entry], listed)


def _one_of(patterns, line):
    for pattern in patterns:
        if found := re.fullmatch(pattern, line):
            return found
    raise Unreadable(line)


def _claim(text, says, lines, is_in_a_digest):
    """A later line's run is the later evidence. A failure's alert with no count counts itself."""
    facts = {key: value for line in lines for key, value in line.groupdict().items() if value}
    if sum(bool(line.groupdict().get("failures")) for line in lines) > 1:
        raise Unreadable("two counts")
    return Claim(
        text,
        SET_ASIDE if "lapsed" in facts else says,
        facts.get("about"),
        int(facts.get("failures", says == "failing")),
        is_in_a_digest,
        tuple((line["name"], int(line["times"])) for line in lines if "times" in line.groupdict()),
    )
