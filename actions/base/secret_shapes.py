"""Finds secrets by their shape: tokens, keys, headers and logins in URLs.

Output can be anything, so no search here may go over the same stretch of it again and again.
As in `masking`, patterns are compiled only when first used.
"""

import re
from collections.abc import Iterator

from actions.base.quoting import Stretch

_TOKENS = r"""(?xsa)
      (?<!\d) \d{5,16} (?: : | %3A ) [\w-]{30,}                       # Telegram
    | \b (?: gh[pousr]_ | github_pat_ | glpat- | npm_ | hf_ | pypi- ) [\w-]{20,}
    | \b (?: sk- | [sr]k_live_ | [sr]k_test_ | xox[a-z]- ) [\w-]{16,}
    | \b (?: AKIA | ASIA ) [A-Z0-9]{16} | \b AIza [\w-]{30,}
    | (?<![\w-]) eyJ [\w-]{8,} \. [\w-]{8,} \. [\w-]*                 # JSON web token
    | -----BEGIN\ [A-Z\ ]{0,20}PRIVATE\ KEY .*? (?: -----END\ [A-Z\ ]+----- | \Z )
"""
_END_OF_A_KEY = r"(?m)^.{0,60}?-----END [A-Z ]{0,20}PRIVATE KEY[A-Z ]*-----"
_LINE_OF_A_KEY = r"[ \t+-]*+[\w+/=]*+\r?"
_IS = r"""[\\"']{0,3} [ \t]{0,3} (?: => | [:=] ) [ \t\\"'\[]{0,20}"""
"""Between a header's name and its value, on the wire, in JSON or as a language prints a map."""
_VALUE = r"[\w.~+/=%:|$!*@#^-]"
_LABELLED = rf"""(?xia)
      authorization {_IS} (?:
          (?: basic | bearer | token | bot | api-?key | negotiate | ntlm ) \\? [ \t]+ ( {_VALUE}+ )
        | (?: digest | oauth | aws[\w-]{{0,20}} ) \\? \ ( .+ )
        | (?: [\w-]{{1,20}} \\? \ )? ( (?= {_VALUE}{{0,40}} \d ) {_VALUE}{{12,}} ) )
    | cookie {_IS} ( [\w.-]{{1,80}} = .+ )
    | bearer \\? \ ( [\w.~+/=-]{{12,}} )
    | (?: hooks\.slack\.com/services | discord(?:app)?\.com/api/webhooks ) / ( [\w/-]{{20,}} )
    | (?<! [^\s"'=] ) [\w.-]{{1,40}} : ( \S{{1,100}} ) @ (?: tcp | unix ) \(    # Go's MySQL login
    | %3A%2F%2F ( (?: [\w.~+!*'()-] | %(?!2F) )+ ) %40                # a login in a quoted URL
"""

_WORD_WITH_A_URL = r"""(?:(["'])[\w+.-]{1,30})?:\\?/\\?/(?:(?!\1,\1)\S)*"""
"""A URL, up to the next space or to the end of its string in a list."""
_AUTHORITY = r":\\?/\\?/([^/?#]*)"
_USER_AND_COLON = r"""[^:"<>\[]*:"""
_USER_ALONE = r"""[^"<>,|\[\]]+(?=@)"""
_NO_LOGIN = r"""(?x)
      # `app:123/x@db` is a login. It is a host with a port and a path only if it looks like one.
      (?: localhost | [\w-]+ \. [\w.-]+ ) : (?: 80 | 443 | \d{4,5} ) (?= \\?/ | [?\#] | [)"'>,] )
    | [\w-]+ : (?: 80 | 443 | \d{4,5} ) (?= \\?/ | \? )
        [^@]{0,200}? (?: /@\w | [?&]\w{1,40}= | @v?\d+\.\d+ (?:\.\d+)? (?:/|$) )
    | [\w.-]+ : [\w.-]+ @sha256:                                      # an image and its digest
    | (?<=ssh://) [\w.-]+ @ [^@]{0,300} $                             # SSH takes no token
"""


def places(text: str) -> Iterator[Stretch]:
    yield from (found.span() for found in re.finditer(_TOKENS, text))
    yield from (found.span(found.lastindex or 0) for found in re.finditer(_LABELLED, text))
    for word in re.finditer(_WORD_WITH_A_URL, text):
        yield from _logins(text, word.start(), word.end())
    for last_line in re.finditer(_END_OF_A_KEY, text) if "-----END" in text else ():
        yield from _key_above(text, last_line.start(), last_line.end())


def _key_above(text: str, last_line_at: int, end: int) -> Iterator[Stretch]:
    """A private key whose first line was cut off, as by `tail` or by the start of a diff's hunk."""
    start = last_line_at
    while start:
        above = text.rfind("\n", 0, start - 1) + 1
        if not re.compile(_LINE_OF_A_KEY).fullmatch(text, above, start - 1):
            break
        start = above
    if start < last_line_at:
        yield start, end


def _logins(text: str, at: int, end: int) -> Iterator[Stretch]:
    """A password may hold anything, so it is taken to reach to the last `@` of its URL."""
    find_authority = re.compile(_AUTHORITY).search
    last_sign = text.rfind("@", at, end)
    while (authority := find_authority(text, at, end)) and authority.start(1) < last_sign:
        start = at = authority.start(1)
        if re.compile(_NO_LOGIN).match(text, start, end):
            continue
        if re.match(_USER_AND_COLON, authority[1]):
            next_url = find_authority(text, text.index("@", start), end)
            at = text.rindex("@", start, next_url.start() if next_url else end)
            yield start, at
        elif user := re.match(_USER_ALONE, authority[1]):
            yield start, start + user.end()
