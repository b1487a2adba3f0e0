"""A web address in the settings."""

import re
from contextlib import suppress
from urllib.parse import urlsplit


def checked_url(url: str) -> str:
    with suppress(ValueError):
        if (
            re.fullmatch(r"https?://\S+", url)
            and (parts := urlsplit(url)).hostname
            and parts.port != 0
        ):
            return url
    raise ValueError("not a web address: write one that starts with https://")
