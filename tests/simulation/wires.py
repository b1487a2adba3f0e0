"""Plays Telegram, a notifier and a machine's line to its hub, and notes what each was told."""

import re
from dataclasses import replace
from math import inf

from actions.fleet import packets
from actions.fleet.packets import Declined
from bot.delivery import api
from bot.delivery.notifiers.notifier import Notifier, NotifierError
from bot.delivery.notifiers.orders import SendResult
from bot.delivery.owed import NewsNotice
from bot.delivery.telegram_channel import TelegramChannel
from bot.fleet.connection import NotTaken, OutOfReach
from tests.simulation.checks import ALL_CLEAR, SET_ASIDE, Channel, Word

IN_A_SEND = "in a send"
_ICONS = {"failing": "❌", "clean-up": "❌", "flapping": "🔀", "late": "⏰", "silent": "📡"}


class Died(BaseException):
    """The service was killed: between a send and its record, or after a commit."""


class Wire:
    def __init__(self, name, clock):
        self.name, self._clock = name, clock
        self.is_cut = False
        self.mishap = None
        """What is to befall the next message: "lose an answer" or "die in a send"."""
        self.failures, self.failed_at = 0, -inf

    def carry(self, deliver, unsent, unsure):
        """`deliver` is told whether its sender will hear that it has arrived."""
        if self.is_cut:
            self._note_a_failure()
            raise unsent
        mishap, self.mishap = self.mishap, None
        receipt = deliver(mishap is None)
        if mishap:
            self._note_a_failure()
            raise Died(IN_A_SEND) if mishap == "die in a send" else unsure
        self.failures, self.failed_at = 0, -inf
        return receipt

    def _note_a_failure(self):
        self.failures, self.failed_at = self.failures + 1, self._clock.tick


class Reader(Wire):
    """The operator's end of a channel. A message claims what the news in its parcel says."""

    def __init__(self, name, world):
        super().__init__(name, world.clock)
        self._world = world
        self.record = Channel(name)
        self.parcel = None
        self._messages = 0
        self._is_taken_as_told = False
        """A restored database cannot know which alerts a fallback was spared."""

    def read(self, message, is_acknowledged, is_an_edit=False, has_an_id=False):
        world, text = self._world, message.text
        self.record.doubts += not is_acknowledged
        if len(text) >= 500:
            world.breach(f"too long: {text}")
        told = [each.news for each in self.parcel.notices if isinstance(each, NewsNotice)]
        world.reached["digest"] += len(told) > 1
        for news in told:
            if (subject := world.subject_of(news.lead.subject)) is None:
                continue
            lead = news.lead
            word = Word(
                subject.name,
                lead.kind if lead.is_open else SET_ASIDE if lead.is_set_aside else ALL_CLEAR,
                self._clock.at,
                news.failures,
                rang=not (is_an_edit or message.silent),
                is_a_repeat="possible repeat" in text,
                can_be_edited=is_an_edit or (has_an_id and is_acknowledged and len(told) == 1),
                is_acknowledged=is_acknowledged,
                lag=world.lag_of(subject),
            )
            for fault in self._faults(word, subject, text, counts_by_itself=not lead.machine):
                world.breach(f"{fault}: {self.name} was told {word} as {text!r}")
            self.record.words.append(word)
            world.reached[f"told: {word.says}"] += 1
            world.reached["told: edit"] += is_an_edit
            world.reached["told: repeat"] += word.is_a_repeat
        world.log(f"{self.name}{' edit' * is_an_edit}{' silent' * message.silent}: {text!r}")
        self._messages += 1
        return self._messages

    def be_forgotten(self, since):
        """A restored database cannot edit the later messages, and has cause to repeat them."""
        self.record.doubts += 1
        self._is_taken_as_told = self.record.is_a_fallback
        self.record.words = [
            replace(word, can_be_edited=False, is_acknowledged=False) if word.at >= since else word
            for word in self.record.words
        ]

    def _faults(self, word, subject, text, counts_by_itself):
        if word.says == ALL_CLEAR:
            icons = ("✅", "⏹") if subject.has_ended_well or word.lag else ("⏹",)
        else:
            icons = (*_ICONS.values(), "⚠️") if word.closes else (_ICONS.get(word.says, "⚠️"),)
        if not text.startswith(icons):
            yield "wrong icon"
        is_worded = re.search(rf"(?<![\d:-]){word.failures} failures|×{word.failures}\b", text)
        if word.failures > 1 and counts_by_itself and not is_worded:
            yield "count not shown"
        earlier = self.record.about(word.subject)
        is_first = not earlier or earlier[-1].says == ALL_CLEAR
        if is_first and not (word.closes or word.rang or self._is_taken_as_told):
            yield "no sound"
        if word.rang and subject.is_muted_at_home:
            yield "rang in a mute"
        last = earlier[-1] if earlier else None
        is_past = word.closes and (last is None or (last.closes and last.is_acknowledged))
        is_past = is_past and not (word.lag or word.is_a_repeat)
        if is_past and subject.was_muted_throughout(last.at if last else 0):
            yield "stale news"


class BotApi(Reader):
    _deleted_up_to = 0

    def delete_all(self):
        self._deleted_up_to = self._messages
        self.record.words = [replace(word, can_be_edited=False) for word in self.record.words]

    async def send(self, place, message, keys, reply_to):
        return self._carry(lambda heard: self.read(message, heard, has_an_id=True))

    async def edit(self, chat, message_id, message, keys):
        if message_id <= self._deleted_up_to and not self.is_cut:
            raise api.Rejected("message to edit not found")
        self._carry(lambda heard: self.read(message, heard, is_an_edit=True))

    def _carry(self, deliver):
        return self.carry(deliver, api.Unreachable("no route"), api.Unsure("no answer"))


class Telegram(TelegramChannel):
    async def send(self, parcel):
        self._api.parcel = parcel
        return await super().send(parcel)


class Mail(Notifier):
    def __init__(self, settings, reader):
        super().__init__(reader.name, settings)
        self._reader = reader

    async def send(self, parcel):
        self._reader.parcel = parcel
        self._reader.carry(
            lambda heard: self._reader.read(parcel.message, heard),
            *(NotifierError(SendResult(outcome, "no answer")) for outcome in ("unsent", "unsure")),
        )


class Line:
    """A machine's connection. Packets are encoded and decoded as on the real one."""

    def __init__(self, wire, hub, on_heard):
        self._wire, self._hub, self._on_heard = wire, hub, on_heard
        self.is_open = True

    async def ask(self, subject, packet, answer, within):
        wire, unsent = self._wire, OutOfReach("it does not answer")
        reception = self._hub.receptions.get(wire.name) if self.is_open else None
        if wire.is_cut or reception is None:
            wire.failures += 1
            raise unsent
        self._on_heard()
        reply = await reception.hear(packets.encode(packet))
        if isinstance(packet, packets.RelayedMessage):
            wire.carry(lambda _: None, unsent, unsent)
        if reply is None:
            raise unsent
        wire.failures = 0
        if isinstance(reply := packets.decode(packets.encode(reply), (answer, Declined)), Declined):
            raise NotTaken(reply)
        return reply

    async def listen(self, subject, listener):
        return

    async def close(self):
        self.is_open = False
