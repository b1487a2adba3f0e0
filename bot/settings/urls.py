"""A URL in the settings. No error quotes it, since it may hold a secret."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

_NEXT_URL = re.compile(r"[\s,;|+&'\"]([A-Za-z0-9]{1,32})://")


def checked_url(url: str) -> str:
    """Of the web."""
    if holds_a_second_url(url):
        raise ValueError("it holds more than one address: keep one")
    with suppress(ValueError):
        if (
            re.fullmatch(r"https?://\S+", url)
            and (parts := urlsplit(url)).hostname
            and parts.port != 0
        ):
            return url
    raise ValueError("not a web address: write one that starts with https://")


def holds_a_second_url(url: str) -> bool:
    """The first host would get it, with its secret. Only ntfy's `actions` list web addresses."""
    before, _, actions = url.partition("actions=")
    in_actions = {scheme.lower() for scheme in _NEXT_URL.findall(actions)}
    return bool(_NEXT_URL.search(before) or in_actions - {"http", "https"})
