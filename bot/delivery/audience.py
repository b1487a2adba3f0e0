"""Who is heard, and where messages may go."""

from collections.abc import Callable

from bot.app import App
from bot.delivery.channel import Place
from bot.settings.tables import Telegram
from store import marks


def alert_places(telegram: Telegram, current: Callable[[int], int] = int) -> list[Place]:
    """Where an alert may go, the best first. `current` follows a group that has moved."""
    best = Place(current(telegram.chat or telegram.operators[0]), telegram.topic)
    return list(dict.fromkeys([best, *map(Place, telegram.operators)]))


class Audience:
    """Reads the settings at each call, so that a removed operator or viewer is out at once."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._moves: dict[str, int] = {}

    async def load(self) -> None:
        self._moves = await marks.of_kind(self._app.store.read, "moved chat")

    @property
    def alert_place(self) -> Place:
        return self.places[0]

    @property
    def places(self) -> list[Place]:
        return alert_places(self._app.settings.telegram, self.current)

    def current(self, chat: int) -> int:
        return self._moves.get(str(chat), chat)

    def may_receive(self, chat: int) -> bool:
        return chat == self.alert_place.chat or chat in self._app.settings.telegram.operators

    def is_a_viewer(self, user: int) -> bool:
        return user in self._app.settings.telegram.viewers

    def why_unheard(self, user: int, chat: int) -> str | None:
        if user not in self._app.settings.telegram.operators and not self.is_a_viewer(user):
            return "not an operator"
        if self.current(chat) not in (user, self.alert_place.chat):
            return "not an allowed chat"
        return None

    async def follow(self, old: int, new: int) -> None:
        """Our group has become a supergroup. Another group's move is none of our business."""
        if old == self.alert_place.chat:
            async with self._app.store.write() as tx:
                await marks.put(tx, "moved chat", str(old), new)
            self._moves[str(old)] = new
