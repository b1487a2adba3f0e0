"""Hosts, ports and URLs in the settings. No error quotes a URL, since it may hold a secret."""

import re
import socket
from contextlib import suppress
from typing import Annotated, NamedTuple
from urllib.parse import urlsplit

from pydantic import AfterValidator, PlainValidator
from pydantic_settings import NoDecode

_ANY_HOST = r"\[[0-9a-fA-F:]{2,39}(%\w{1,15})?\]|([\w-]{1,63}\.)*[\w-]{0,63}"
_ADDRESS = re.compile(rf"((?P<host>{_ANY_HOST}):)?(?P<port>\d{{1,5}})", re.ASCII)
_NEXT_URL = re.compile(r"[\s,;|+&'\"]([A-Za-z0-9]{1,32})://")
_PARTS = re.compile(r"(?P<scheme>\w+)://(?P<authority>[^/?]*)(?P<path>[^?]*)(?P<query>.*)")
_NAME = r"(?:[\w.-]++|\[[\w:]++\])"
_HOST = r"(?:localhost|[\d.]{7,15}|[\w.-]{1,253}\.[A-Za-z]{2,63}|\[[\w:]++\])"
_HOST_AND_PORT = re.compile(rf"@{_NAME}:\d+(?:[/?]|$)")
_HOST_AND_PATH = re.compile(rf"@{_HOST}/[^/@#?]++(?!@)")
_MID_WORD = r"(?<![/,=])"
_HAS_A_KEY_FOR_A_HOST = {"onesignal"}

AN_AT_TOO_MANY = (
    "a later @ may be the end of its password: in a user or password, write @ as %40, / as %2F"
    " and ? as %3F. If that @ belongs to the path or the query, write it as %40"
)


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def listen(self) -> socket.socket:
        """Open the port, which may wait for DNS. A name such as localhost gets IPv4 if it can."""
        found = socket.getaddrinfo(*self, type=socket.SOCK_STREAM)
        family, *_, place = min(found, key=lambda one: one[0] != socket.AF_INET)
        return socket.create_server(place, family=family)


def _address(given: object) -> Address:
    """A port alone is on loopback. `:9464` is on every interface, as Prometheus has it."""
    found = _ADDRESS.fullmatch(str(given).strip())
    if not found or not 0 < int(found["port"]) < 2**16:
        raise ValueError('write a host and a port from 1 to 65535, as in "127.0.0.1:9464"')
    host = "127.0.0.1" if found["host"] is None else found["host"].strip("[]") or "0.0.0.0"
    return Address(host, int(found["port"]))


GivenAddress = Annotated[Address, NoDecode, PlainValidator(_address)]
OptionalAddress = Annotated[Address | None, NoDecode, PlainValidator(_address)]


def checked_url(url: str) -> str:
    """Return a web address as it is, or raise ValueError."""
    if holds_a_second_url(url):
        raise ValueError("it holds more than one address: keep one")
    if may_name_a_later_host(url):
        raise ValueError(AN_AT_TOO_MANY)
    with suppress(ValueError):
        if (
            re.fullmatch(r"https?://\S+", url)
            and (parts := urlsplit(url)).hostname
            and parts.port != 0
        ):
            return url
    raise ValueError("not a web address: write one that starts with https://")


def may_name_a_later_host(url: str) -> bool:
    """Whether the real host may come later, as in `me:p@ss/word@host`, where parsers take `ss`.

    An `@` also belongs in recipients, as in `/@user`, `/a@b.org` and `?to=a@b.org`. So what counts
    is whether more of a host follows it than stands in the host's place.
    """
    if not (parts := _PARTS.fullmatch(url)) or parts["scheme"].lower() in _HAS_A_KEY_FOR_A_HOST:
        return False
    login, _, host = parts["authority"].rpartition("@")
    if not (":" in login if login else re.fullmatch(r"[^:]*:\d+", host)):
        return False
    path, fields = parts["path"], [field.partition("=") for field in parts["query"][1:].split("&")]
    values = [value for _, _, value in fields if "://" not in value]
    if any(map(_HOST_AND_PORT.search, [path, *values])) or any(
        re.search(rf"@{_NAME}[:/?]" if equals else "@", key) for key, equals, _ in fields
    ):
        return True
    if login and re.fullmatch(r"(?!localhost$)[^.:]*", host):
        may_be_a_name = parts["scheme"].lower().startswith("xmpp")  # As in /bob/eve@b.org.
        has_an_address = re.match(rf"/{'[^/]*' if may_be_a_name else '.*'}{_MID_WORD}@\w", path)
        return bool(has_an_address) or any(map(_HOST_AND_PATH.search, [path, *values]))
    return bool(re.search(_MID_WORD + _HOST_AND_PATH.pattern, path))


def holds_a_second_url(url: str) -> bool:
    """A second URL would go to the first host, with its secret. ntfy's `actions` may list some."""
    before, _, actions = url.partition("actions=")
    in_actions = {scheme.lower() for scheme in _NEXT_URL.findall(actions)}
    return bool(_NEXT_URL.search(before) or in_actions - {"http", "https"})


BaseUrl = Annotated[str, AfterValidator(lambda url: checked_url(url).rstrip("/"))]
