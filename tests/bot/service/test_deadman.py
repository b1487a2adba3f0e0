import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.rig.bot_api import Refuse
from tests.rig.machine import TIMEOUT, wait_for


@pytest.fixture
def watcher():
    class Pings(BaseHTTPRequestHandler):
        def do_GET(self):
            server.pings.append(self.path)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Pings) as server:
        server.pings, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


@pytest.fixture
def systemd(machine):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind("")
        address = listener.getsockname().replace(b"\0", b"@").decode()
        machine.env |= {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "300000"}
        listener.settimeout(TIMEOUT)
        yield listener


def notes_so_far(systemd):
    notes = []
    systemd.setblocking(False)
    with suppress(BlockingIOError):
        while True:
            notes.append(systemd.recv(100))
    systemd.settimeout(TIMEOUT)
    return notes


def calls(api, method):
    return sum(call.method == method for call in api.calls)


def test_the_ping_waits_until_polling_works(machine, watcher, systemd):
    machine.configure(top=f"heartbeat_url = '{watcher.url}/ping/private'")
    machine.api.fail("getUpdates", Refuse(502, "Bad Gateway"), times=None)
    machine.serve(wait=False)
    wait_for(lambda: calls(machine.api, "getUpdates") >= 3)
    assert notes_so_far(systemd) == [b"READY=1"]
    assert watcher.pings == []
    machine.api.fix()
    assert systemd.recv(100) == b"WATCHDOG=1"
    assert wait_for(lambda: watcher.pings) == ["/ping/private"]


def test_the_watchdog_is_not_fed_while_delivery_fails(machine, systemd):
    machine.action("job", 'test -z "$NOTIFY_SOCKET$WATCHDOG_USEC" && exit 3')
    machine.serve()
    machine.api.fail("sendMessage", Refuse(502, "Bad Gateway"), times=None)
    machine.api.say("/run job")
    wait_for(lambda: calls(machine.api, "sendMessage") >= 2)
    notes_so_far(systemd)
    wait_for(lambda: calls(machine.api, "sendMessage") >= 3)
    assert notes_so_far(systemd) == []
    machine.api.fix()
    machine.api.wait_message("job-1 failed: exit 3")
    assert systemd.recv(100) == b"WATCHDOG=1"
