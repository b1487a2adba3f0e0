"""What an agent's error message means. Agents give no codes, so the wording has to do."""

import re
import textwrap

from store.cause import Cause

_ASIDES = re.compile(r"https?://\S+|\bnot (a|the|your) usage.limit", re.I)
"""A rate limit links to the billing page, or says which limit it is not."""
_OF_THE_MACHINE = re.compile(
    r"\b(dis[kc]|storage|file ?system|inode|cpu|memory)[ _-]quota|\bEDQUOT\b"
    r"|\b(os error|errno) \d+\b",
    re.I,
)
"""A full disk has no reset to wait for. With musl, its words are only "Quota exceeded"."""
_USED_UP = (
    r"(hit|reached) your (?!rate|context)[\w'’ -]{0,30}(limit|cap|budget)\b"
    r"|spend(ing)? (cap|limit)|credit cap|credit balance|out of (extra usage|usage)"
    r"|(?<!rate.)limit reached\W+resets|regain access (on|at|in)\b"
)
"""Words that mean nothing but a usage limit."""
_KINDS = (
    (Cause.BAD_KEY, r"in(valid|correct) \S*api.key"),
    (
        Cause.LOGIN,
        r"not (logged|signed) in|(log|sign).?in again|run /login|refresh.token"
        r"|(token|login|session) (has |is |was )?(been )?(expired|revoked)|token_expired",
    ),
    (Cause.BAD_KEY, r"(status|http|error):? 401\b|unauthori|authenticat"),
    (
        Cause.USAGE_LIMIT,
        rf"{_USED_UP}|usage.(limit|credits|allocation)|out of credits"
        r"|(?<![a-z/])(billing|quotas?)(?![a-z/]|\.\w)|quota(exceeded|exhausted|error|failure)"
        r"|(hour|daily|weekly|monthly|session) limit reached|^\W*limit reached",
    ),
    (Cause.RATE_LIMIT, r"(status|http|error|rejected):? \(?429\b|too many requests|rate.?limit"),
)
_PLAINLY = re.compile(
    rf"{_USED_UP}|usage limit|rate limit|quota (is )?exceeded|exceeded your [\w ]*quota"
    r"|(you['’]re|workspace is) out of credits|too many requests|not (logged|signed) in"
    r"|in(valid|correct) api key",
    re.I,
)
_ITS_END = re.compile(
    r"\b((try again|regain access) (at|in|after|on)|resets?( at| in| on)?) [^.]{0,20}\d.*", re.I
)
_FITS_AN_ALERT = 140


def kind_of(error: str) -> Cause | None:
    said = _about_the_agent(error)
    return next((kind for kind, signs in _KINDS if re.search(signs, said, re.I)), None)


def is_plainly_a_limit(words: str) -> bool:
    return bool(_PLAINLY.search(_about_the_agent(words)))


def _about_the_agent(error: str) -> str:
    said = _ASIDES.sub("", error)
    return re.sub("(?i)quota", "", said) if _OF_THE_MACHINE.search(said) else said


def will_not_pass(error: str) -> bool:
    return kind_of(error) not in (None, Cause.RATE_LIMIT)


def gist(error: str) -> str:
    """Shorten an error, but keep the time of a reset, which comes last and would be cut off."""
    end = (
        _ITS_END.search(error) if kind_of(error) in (Cause.USAGE_LIMIT, Cause.RATE_LIMIT) else None
    )
    if not end or len(error) <= _FITS_AN_ALERT:
        return error
    first_sentence = error[: end.start()].partition(". ")[0]
    return f"{textwrap.shorten(first_sentence, 80, placeholder='')} … {end[0]}"
