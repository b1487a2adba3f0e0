import errno
import sys

import pytest

from actions.base import network


@pytest.mark.parametrize(
    ("host", "is_local"),
    [
        *((host, True) for host in ("192.168.1.5", "fe80::1", "nas", "NAS.local")),
        *((host, False) for host in ("127.0.0.1", "::1", "localhost", "hub.example.org")),
    ],
)
def test_only_macos_is_blamed_and_only_for_the_local_network(monkeypatch, host, is_local):
    monkeypatch.setattr(sys, "platform", "linux")
    assert network.hint_for_host(host) == ""
    monkeypatch.setattr(sys, "platform", "darwin")
    assert ("macOS" in network.hint_for_host(host)) == is_local


def test_macos_is_blamed_for_no_route_and_not_for_a_refusal(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "macOS" in network.hint_for_error(OSError(errno.EHOSTUNREACH, "No route to host"))
    assert network.hint_for_error(OSError(errno.ECONNREFUSED, "Refused")) == ""
