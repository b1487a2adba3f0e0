"""Imports the verbs and the service, and then forks one for each order.

Its stdin is a socket. An order is JSON in a file, which comes with the verb's three streams
and a pipe that gets its pid and later its exit status. It ends when the socket is closed.
"""

import gc
import json
import os
import signal
import socket
import sys
from importlib import import_module

from actions import features
from bot.__main__ import main
from bot.commands import dispatch
from bot.terminal.groups import GROUPS

_OF_FEATURES = "verbs", "service", "hub", "link"
PRELOADED = (
    "bot.terminal.main",
    *(f"bot.terminal.{group}" for group in GROUPS),
    *(command.handler.__module__ for command in dispatch.declared()),
    "bot.service.wiring",
    "bot.service.telegram_front",
    *(module.__name__ for part in _OF_FEATURES for module in features.parts("bot", part)),
    "anyio.abc",
    "httpcore",
    "uvloop",
)


def wait_for_an_order():
    """Returns in the child alone."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(fileno=os.dup(0)) as orders:
        while descriptors := socket.recv_fds(orders, 1, 5)[1]:
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return descriptors
            for descriptor in descriptors:
                os.close(descriptor)
    os._exit(0)


def fork_and_watch(news, streams):
    """Returns in the child alone."""
    if pid := os.fork():
        for stream in streams:
            os.close(stream)
        os.write(news, b"%d\n" % pid)
        os.write(news, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        os._exit(0)
    os.close(news)


def take_on(order, streams):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    with open(order) as file:
        sys.argv, env, cwd = json.load(file)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)


if __name__ == "__main__":
    gc.disable()
    for module in PRELOADED:
        import_module(module)
    order, news, *streams = wait_for_an_order()
    fork_and_watch(news, streams)
    take_on(order, streams)
    main()
