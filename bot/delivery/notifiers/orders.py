"""Sends through Apprise, in a process for each message.

That way the service never holds the library's memory, and a send that hangs can be ended.
"""

import signal
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal

from actions.base import variables
from actions.base.owner_paths import on_its_own_thread
from store import codec

TIMEOUT = 45
READ_TIMEOUT = 15.0
"""With Apprise's 4 s, a slow answer would be taken for a lost one, which causes a repeat."""

_SENDER = [sys.executable, "-P", "-m", "bot.delivery.notifiers.sender"]


@dataclass(frozen=True, slots=True)
class Order:
    url: str
    text: str | None = None
    """Without a text, the URL is only checked."""
    is_good_news: bool = False


@dataclass(frozen=True, slots=True)
class SendResult:
    outcome: Literal[
        "done",
        "not installed",
        "unreadable",
        "no topic",
        "no recipient",
        "unsent",
        "unsure",
        "rejected",
    ]
    why: str = ""


async def ask(order: Order) -> SendResult:
    """The URL goes through a pipe, since anyone can read a process's arguments."""
    if find_spec("apprise") is None:
        return SendResult("not installed", "the extra notify is not installed")
    try:
        sender = subprocess.Popen(
            _SENDER,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=variables.without_ours(),
            start_new_session=True,
        )
    except OSError as error:
        return SendResult("unsent", f"Apprise could not be started: {error.strerror}")
    try:
        said, _ = await on_its_own_thread(sender.communicate, codec.dumps(order).encode())
    finally:
        sender.kill()
    if said:
        return codec.loads(SendResult, said)
    if sender.returncode == -signal.SIGALRM:
        return SendResult("unsure", "it did not answer in time")
    return SendResult("unsure", f"Apprise ended with status {sender.returncode}")
