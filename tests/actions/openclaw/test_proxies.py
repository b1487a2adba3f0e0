"""The gateway, with proxy and certificate variables set."""

import pytest

from actions.openclaw.gateway import Denied, Gateway
from tests.actions.openclaw.gateway import SESSION
from tests.actions.openclaw.gateway import TOKEN as GATEWAY_TOKEN
from tests.rig.proxy import Proxy


@pytest.fixture
def proxy():
    with Proxy() as server:
        yield server


async def test_the_gateway_is_reached_directly_whatever_the_variables(
    gateway, proxy, monkeypatch, tmp_path
):
    client = Gateway(gateway.url, SESSION, GATEWAY_TOKEN)
    monkeypatch.setenv("ALL_PROXY", f"socks5h://{proxy.address}")
    monkeypatch.setenv("NO_PROXY", "fd00::/8")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "gone.pem"))
    assert (await client.history(SESSION, 1)).messages == []
    assert proxy.ports == []
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path))
    with pytest.raises(Denied, match="SSL_CERT_FILE"):
        await client.history(SESSION, 1)
