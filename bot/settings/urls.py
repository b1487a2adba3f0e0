"""A URL in the settings. No error quotes it, since it may hold a secret."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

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


def checked_url(url: str) -> str:
    """Of the web."""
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
    """As `me:p@ss/word@host/path` does, where every parser takes `ss` for the host.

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
    """The first host would get it, with its secret. Only ntfy's `actions` list web addresses."""
    before, _, actions = url.partition("actions=")
    in_actions = {scheme.lower() for scheme in _NEXT_URL.findall(actions)}
    return bool(_NEXT_URL.search(before) or in_actions - {"http", "https"})
