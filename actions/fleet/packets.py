"""The packets between a hub and its machines. Each is a kind, a line break and JSON.

A machine's identity is never in a packet. The server puts it into the subject.
"""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from actions.base.clock import Moment
from actions.base.values import Whole

PROTOCOL = 1
"""A hub takes no message from a machine of another protocol, and sends it no request."""
MOST_REPORTED = 1000
"""Entries in each list of a hello."""
LARGEST_HELLO = 1_000_000
PIECE = 600_000
"""Bytes of a file in one packet, which the server limits to 1 MB."""
LONGEST_TEXT = 100_000
LARGEST_FILE = 50_000_000

_KIND = "^[a-z-]{1,20}$"
_MOST_KINDS = 20

ShortText = Annotated[str, Field(max_length=500)]
ActionName = Annotated[str, Field(pattern="^[A-Za-z0-9_-]{1,64}$")]
Time = Annotated[float, Field(ge=-1e11, le=1e11)]
CautionKinds = Annotated[list[Annotated[str, Field(pattern=_KIND)]], Field(max_length=_MOST_KINDS)]
Count = Annotated[int, Field(ge=0, lt=2**62)]


class WireModel(BaseModel):
    """Unknown fields are ignored: the other side may be of a later release."""

    model_config = ConfigDict(
        frozen=True,
        defer_build=True,
        allow_inf_nan=False,
        ser_json_bytes="base64",
        val_json_bytes="base64",
    )


class Packet(WireModel):
    kind: ClassVar[str]
    most_bytes: ClassVar[float] = float("inf")

    def __init_subclass__(cls, kind: str = "") -> None:
        super().__init_subclass__()
        cls.kind = kind


P = TypeVar("P", bound=Packet)


class InvalidPacket(Exception):
    pass


class UnknownKind(Exception):
    pass


def encode(packet: Packet) -> bytes:
    return f"{packet.kind}\n{packet.model_dump_json(exclude_defaults=True)}".encode()


def decode(data: bytes, expected: Iterable[type[P]]) -> P:
    kind, _, body = data.partition(b"\n")
    if not (0 < len(kind) <= 30 and kind.isalpha() and body.startswith(b"{")):
        raise InvalidPacket
    for shape in expected:
        if shape.kind.encode() == kind:
            with suppress(ValidationError):
                if len(data) <= shape.most_bytes:
                    return shape.model_validate_json(body)
            raise InvalidPacket
    raise UnknownKind(kind.decode())


# Either way


class Ack(Packet, kind="taken"):
    """The receiver has stored the packet, or has nothing to do for it."""


class Declined(Packet, kind="declined"):
    cause: ShortText
    remedy: ShortText
    wait: Annotated[float, Field(ge=0, le=60)] = 0
    """If the same packet may be accepted later: the seconds to wait before sending it again."""


# From a machine


class MachinePacket(Packet):
    process: Annotated[str, Field(pattern="^[0-9a-f]{1,32}$")]
    """New at each start of the service. Requests go to one process, so that no clone gets them."""


class Join(Packet, kind="join"):
    password: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    """Chosen by the machine, so that it can log in even if the hub's answer is lost."""


class Leave(Packet, kind="leave"):
    """Asks the hub to remove the machine that sends it."""


class JobReport(WireModel):
    name: ShortText
    action: ShortText
    health: ShortText
    is_a_one_off: bool = False
    worst: ShortText | None = None
    """The kind of its worst problem."""
    failures: Count = 0
    completed: Count = 0
    failed: Count = 0
    cancelled: Count = 0
    last_run_id: ShortText | None = None
    last_duration: Time | None = None
    last_cautions: CautionKinds = []
    paused: bool = False
    since: Time | None = None
    next_at: Time | None = None
    muted_until: Time | None = None
    last_result_at: Time | None = None
    last_success_at: Time | None = None


class RunReport(WireModel):
    run_id: ShortText
    state: Annotated[str, Field(pattern="^[a-z-]{1,20}$")]
    waiting_for: ShortText | None = None
    is_overdue: bool = False
    heartbeat_at: Time | None = None
    completed_at: Time | None = None
    passed_with: CautionKinds = []


class OfferReport(WireModel):
    name: ActionName
    digest: ShortText | None = None
    """If the action needs confirmation: the digest that a confirmation must approve."""
    is_a_step: bool = False
    step_of: ShortText | None = None
    """The pipeline that it is a step of, if it needs confirmation only for that reason."""


class ProblemReport(WireModel):
    subject: ShortText
    name: ShortText
    kind: ShortText
    since: Time
    reason: ShortText | None = None
    run_id: ShortText | None = None
    failures: Count = 0
    results: Annotated[str, Field(max_length=50)] | None = None
    due_at: Time | None = None
    muted_until: Time | None = None
    is_overdue: bool = False
    cuts: ShortText | None = None
    """If the problem is that a list of the hello is not whole: that list's name."""


class ProblemNews(ProblemReport):
    """The problem that leads a message. Its `failures` are all that the message counts."""

    once: ShortText | None = None
    """Names an alert or an all-clear, however often it is sent. An edit has none."""
    is_over: bool = False
    is_set_aside: bool = False
    is_no_good_news: bool = False


class QuietReport(WireModel):
    how: Literal["muted", "paused"]
    name: ShortText
    held_until: Time | None = None


_SOME = Field(max_length=MOST_REPORTED)


class Hello(MachinePacket, kind="hello"):
    """A machine's heartbeat and state. A list that is left out has not changed."""

    version: Annotated[str, Field(pattern=r"^[\w.+!-]{1,40}$")]
    now: Time
    """The machine's clock, taken before the lists were read."""
    protocol: Count = 0
    jobs: Annotated[list[JobReport], _SOME] | None = None
    runs: Annotated[list[RunReport], _SOME] | None = None
    ended: Annotated[list[RunReport], Field(max_length=1)] | None = None
    """The latest run that has ended."""
    offers: Annotated[list[OfferReport], _SOME] | None = None
    problems: Annotated[list[ProblemReport], _SOME] | None = None
    quiet: Annotated[list[QuietReport], _SOME] | None = None
    subjects: list[ShortText] | None = None
    """The subjects of the open problems, and of those whose all-clear is still unsent."""
    renamed: Annotated[list[tuple[ActionName, ActionName]], _SOME] | None = None
    """The old and the new name of each renamed action among those subjects."""


class Welcome(Packet, kind="welcome"):
    """The hub's answer to a hello."""

    again_in: Annotated[float, Field(gt=0)]
    alert_chat: Whole
    alert_topic: Whole | None = None


class WireSpan(WireModel):
    text: Annotated[str, Field(max_length=1000)]
    style: ShortText | None = None
    is_a_name: bool = False


class WireLine(WireModel):
    spans: Annotated[list[WireSpan], Field(max_length=200)]
    worth: Whole


class WireButton(WireModel):
    label: ShortText
    data: Annotated[str, Field(max_length=64)]
    only_looks: bool = False


class WireFile(WireModel):
    name: ShortText
    size: Annotated[int, Field(gt=0, le=LARGEST_FILE)]
    is_photo: bool = False


class RelayedMessage(MachinePacket, kind="said"):
    """A notice for the chat. The machine words it, since it has the transcript and the secrets."""

    most_bytes: ClassVar[float] = 32_000
    """The hub stores it, and one message of 500 characters needs far less."""

    number: Count
    born_at: Time
    """With the number, which a restored store gives out again, this names one message."""
    version: tuple[Count, Count] = (0, 0)
    lines: Annotated[list[WireLine], Field(max_length=100)]
    """An empty list keeps the text, and changes only the buttons."""
    buttons: Annotated[list[WireButton], Field(max_length=100)] = Field(default_factory=list)
    file: WireFile | None = None
    silent: bool = False
    urgent: bool = False
    only_as_an_edit: bool = False
    open_run: ShortText | None = None
    is_alert: bool = False
    is_pressing: bool = False
    """It joins no digest, and no mute holds it."""
    problem: ProblemNews | None = None
    chat: Whole | None = None
    topic: Whole | None = None
    request: ShortText | None = None


class FilePiece(MachinePacket, kind="piece"):
    """A part of the file that belongs to the next `RelayedMessage`."""

    offset: Annotated[int, Field(ge=0, lt=LARGEST_FILE)]
    content: Annotated[bytes, Field(max_length=PIECE)]


# From the hub


class Probe(Packet, kind="probe"):
    """Asks whether a machine's process is still alive."""


class Announce(Packet, kind="announce"):
    """The first half of a request: it asks the machine for a claim, and starts nothing."""

    key: ShortText


class Claimed(Packet, kind="claimed"):
    claim: ShortText
    now: Moment


class Request(WireModel):
    """A command's words or a button's data, and who is asking."""

    words: list[ShortText] = Field(default_factory=list)
    options: Annotated[dict[ShortText, bool | Count | ShortText], Field(max_length=20)] = Field(
        default_factory=dict
    )
    press: ShortText | None = None
    pressed_under: Count = 0
    born_at: Time | None = None
    """That of the message with the button, by the machine's own clock."""
    approves: ShortText | None = None
    user: Whole = 0
    """0 for the hub's terminal."""
    first_name: ShortText = ""
    may_act: bool = True


class Execute(Packet, kind="proceed"):
    key: ShortText
    claim: ShortText
    until: Moment
    """By the machine's own clocks."""
    wish: Request
    chat: Whole | None = None
    topic: Whole | None = None


def _can_be_printed(form: dict[str, Any]) -> dict[str, Any]:
    json.dumps(form, allow_nan=False)
    for listed in (form.get(key, []) for key in ("records", "problems")):
        if not (isinstance(listed, list) and all(isinstance(each, dict) for each in listed)):
            raise ValueError("its records or its problems are no list of objects")
    return form


def caution_kinds(record: Mapping[str, Any]) -> list[str]:
    """Those of a run's record. A caution that cannot be read is a caution all the same."""
    given = record.get("cautions") or []
    kinds = (
        each.get("kind") if isinstance(each, dict) else None
        for each in (given if isinstance(given, list) else [given])
    )
    plain = (k if isinstance(k, str) and re.fullmatch(_KIND, k) else "caution" for k in kinds)
    return [*dict.fromkeys(plain)][:_MOST_KINDS]


_Printed = Annotated[dict[str, Any], AfterValidator(_can_be_printed)]
_LongText = Annotated[str, Field(max_length=LONGEST_TEXT)]


class Outcome(Packet, kind="outcome"):
    result: Literal["done", "refused", "expired", "unclaimed"]

    # The rest is for a request that came from no chat.
    text: _LongText | None = None
    """The result as a terminal prints it, or the cause of a refusal."""
    remedy: _LongText = ""
    form: _Printed | None = None
    """The result's JSON."""
    exit_status: Annotated[int, Field(ge=0, le=255)] | None = None
    run: _Printed | None = None
    """If the result is a run to follow: its record as it stands, in place of a text and a form."""
    until: Literal["started", "ended", "stopped", "tested"] | None = None
    """How long a terminal follows that run."""
    started_nothing: bool = False
    """That run was there before."""

    @property
    def has_an_open_run(self) -> bool:
        return self.run is not None and self.run.get("state") in ("triggered", "started")
