"""Proxy and certificate variables, with real SOCKS, CONNECT and TLS on loopback."""

import json

import httpx
import pytest

from actions.base.refusal import Refusal
from bot.delivery import proxies
from bot.delivery.api import Unreachable, Unsure, open_api
from bot.settings.tables import Telegram
from tests.rig.bot_api import OPERATOR, TOKEN, Drop
from tests.rig.machine import wait_for
from tests.rig.proxy import Proxy, TlsFront

PASSWORD = "hunter2"


@pytest.fixture
def proxy():
    with Proxy() as server:
        yield server


@pytest.fixture
def front(api, tmp_path, monkeypatch):
    with TlsFront(api.url, tmp_path) as server:
        monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
        yield server


async def username_at(url):
    async with open_api(Telegram(token=TOKEN, api_url=url)) as telegram:
        return await telegram.username()


@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"])
@pytest.mark.parametrize("scheme", ["socks5://", "socks5h://", "socks://", "http://", ""])
async def test_each_spelling_goes_through_the_proxy(
    api, front, proxy, monkeypatch, variable, scheme
):
    proxy.login = "me:p@ss/word"
    monkeypatch.setenv(variable, f"{scheme}me:p%40ss%2Fword@{proxy.address}")
    monkeypatch.setenv("NO_PROXY", "fd00::/8,[::1],::1,<local>,*.internal,a:b:c,")
    assert await username_at(front.url) == api.username
    assert proxy.ports == [front.port]


@pytest.mark.parametrize(
    "variables",
    [
        {"NO_PROXY": "*", "HTTP_PROXY": "ftp://127.0.0.1"},
        {"no_proxy": "[::1] 127.0.0.0/8"},
        {"https_proxy": ""},
    ],
    ids=str,
)
async def test_an_exception_goes_directly(api, front, proxy, monkeypatch, variables):
    for name, value in ({"HTTPS_PROXY": f"socks5://{proxy.address}"} | variables).items():
        monkeypatch.setenv(name, value)
    assert await username_at(front.url) == api.username
    assert proxy.ports == []


@pytest.mark.parametrize(
    ("entry", "covered", "other"),
    [
        ("fd00::/8", "https://[fd12::1]", "https://[fe80::1]"),
        ("[fd00::]/8", "https://[fd12::1]", "https://bot.test"),
        ("[::1]", "http://[::1]:81", "http://127.0.0.1"),
        ("::1", "http://[::1]", "http://localhost"),
        ("[::1]:81", "http://[::1]:81", "http://[::1]:82"),
        ("10.0.0.0/8", "http://10.2.3.4", "http://11.0.0.0"),
        ("10.0.0.1:81", "http://10.0.0.1:81", "http://10.0.0.1"),
        ("bot.test", "https://api.bot.test", "https://robot.test"),
        (".bot.test", "https://bot.test", "https://bot.test.test"),
        ("*.bot.test", "https://api.bot.test", "https://robot.test"),
        ("bot.test:443", "https://bot.test", "http://bot.test"),
        ("http://bot.test", "http://bot.test", "https://bot.test"),
    ],
)
def test_what_an_entry_of_no_proxy_covers(entry, covered, other):
    assert proxies.covers(entry, httpx.URL(covered))
    assert not proxies.covers(entry, httpx.URL(other))


@pytest.mark.parametrize(
    "value",
    [
        f"socks4://me:{PASSWORD}@127.0.0.1:1",
        f"http://me:{PASSWORD}@127.0.0.1:port",
        f"http://me:{PASSWORD}@127.0.0.1:99999",
        f"http://me:{PASSWORD}@",
        f"http://me:{PASSWORD}/x@127.0.0.1:1",
        f"http://me:123/{PASSWORD}@127.0.0.1:1",
        f"http://me:123#{PASSWORD}@127.0.0.1:1",
        f'"http://me:{PASSWORD}@127.0.0.1:1"',
        "http://[::1",
        "two words",
        "\udcff",
    ],
    ids=ascii,
)
def test_an_unusable_proxy_is_refused_by_name_and_never_quoted(monkeypatch, value):
    monkeypatch.setenv("all_proxy", value)
    with pytest.raises(Refusal, match="all_proxy") as refused:
        proxies.check()
    assert PASSWORD not in str(refused.value)


@pytest.mark.parametrize(
    ("name", "value"), [("HTTPS_PROXY", f"ftp://me:{PASSWORD}@127.0.0.1"), ("SSL_CERT_FILE", ".")]
)
@pytest.mark.parametrize("verb", ["init", "doctor", "serve", "service --install"])
def test_an_unusable_variable_is_exit_2_and_one_line(machine, verb, name, value):
    for program in ("systemctl", "loginctl", "launchctl"):
        machine.program(program, "exit 1")
    machine.env[name] = value
    done = machine.run(*verb.split())
    [line] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (2, "")
    assert name in line
    assert PASSWORD not in line


@pytest.mark.parametrize("scheme", ["socks5", "http"])
async def test_a_wrong_password_names_the_variable(front, proxy, monkeypatch, scheme):
    proxy.login = "me:another"
    monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://me:{PASSWORD}@{proxy.address}")
    with pytest.raises(Unreachable, match=r"proxy in HTTPS_PROXY.*(password|407)") as failed:
        await username_at(front.url)
    assert PASSWORD not in str(failed.value)


@pytest.mark.parametrize("greeting", [b"", b"SSH-2.0-OpenSSH\r\n\r\n"])
@pytest.mark.parametrize("scheme", ["socks5", "http"])
async def test_what_is_no_proxy_is_given_up_by_name_and_tried_again(
    front, proxy, monkeypatch, scheme, greeting
):
    proxy.wrong_greeting = greeting
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://{proxy.address}")
    url = f"{front.url}/bot{TOKEN}/getMe"
    async with httpx.AsyncClient(transport=proxies.Transport()) as client:
        with pytest.raises(httpx.ProxyError, match="ALL_PROXY"):
            await client.get(url, timeout=0.2)
        proxy.wrong_greeting = None
        assert (await client.get(url)).is_success


async def test_an_answer_lost_behind_the_proxy_may_have_arrived(api, front, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", proxy.address)
    api.fail("getMe", Drop(arrives=True))
    with pytest.raises(Unsure):
        await username_at(front.url)


async def test_a_missing_certificate_file_is_passed_over_and_trusts_no_stranger(
    api, front, monkeypatch, tmp_path
):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "gone.pem"))
    assert await username_at(api.url) == api.username
    with pytest.raises(Unreachable, match="certificate"):
        await username_at(front.url)


def test_init_doctor_serve_and_the_ping_go_through_socks(machine, api, front, proxy):
    proxy.login = f"me:{PASSWORD}"
    variables = {
        "HTTPS_PROXY": f"socks5h://{proxy.login}@{proxy.address}",
        "NO_PROXY": "fd00::/8,[::1]",
        "SSL_CERT_FILE": str(front.certificate),
    }
    machine.env |= variables
    flags = ["--force", "--operator", OPERATOR, "--api-url", front.url]
    assert machine.run("init", *flags).returncode == 0
    assert len(api.messages) == 1

    machine.program("loginctl", "exit 1")
    findings = json.loads(machine.run("doctor", "--json").stdout)["findings"]
    assert [found["level"] for found in findings if found["check"] == "token"] == ["ok"]

    machine.action("job", "env > seen; exit 3")
    machine.env["RUNVIGIL_HEARTBEAT_URL"] = f"{front.url}/bot{TOKEN}/getWebhookInfo"
    api.calls.clear()
    machine.serve()
    machine.ask("/run job", "job-1 failed")
    api.wait_call("getWebhookInfo")
    wait_for(lambda: front.connections == len(proxy.ports))
    seen = (machine.home / "seen").read_text().splitlines()
    assert {f"{name}={value}" for name, value in variables.items()} <= set(seen)
    assert PASSWORD not in machine.log
