"""Finds promises, blockers and filler ("still at it") in an agent's English or Chinese message.

The agent's words never become a path or a command.
"""

import re
from dataclasses import dataclass

from actions.base.durations import HOUR, MINUTE

_FILLER = re.compile(
    r"""\b(?: still \s+ (?:\w+ing|on\ it|at\ it)
          | (?:almost|nearly) \s+ (?:done|there|finished|ready)
          | working \s+ on | in \s+ progress | making \s+ (?:\w+\s+)? progress | wrapping \s+ up
          | (?:keep|continue|continuing) \s+ (?:to\s+)? (?:push|work|go)\w* )\b
      | (?:还在|仍在|正在|继续|持续) .{0,2}? (?:推进|处理|做|弄|努力|跟进|进行)
      | (?:推进|处理|进行)中 | 快(?:好|完成|做完)了 | 马上(?:就)?(?:好|完成)""",
    re.IGNORECASE | re.VERBOSE,
)
_ONLY_FILLER = re.compile(
    rf"""(?: \W+ | {_FILLER.pattern}
      | \d+(?:[-:/.T]\d+)+Z? | [我在还仍了中]
      | \b(?: i|m|am|we|re|are|is|it|this|that|on|at|and|but|now|just|still|hard|ahead|forward
            | status|update|note|progress|work|ok|okay|[ap]m|utc )\b )++""",
    re.IGNORECASE | re.VERBOSE,
)
_PROMISE = re.compile(r"^\W*(?:promise|承诺)[*_]*\s*[:：][*_]*(.+)$", re.IGNORECASE | re.MULTILINE)
_NEXT_CHECK = r"(?:\bnext\s+(?:check|update)|下一?次(?:检查|汇报|更新))"
_NEXT_CHECK_AT = re.compile(_NEXT_CHECK + r"[^\d\n]{0,12}(\d[^\n]*)", re.IGNORECASE)
_DENIED = re.compile(
    r"""(?:\b(?:no|not|never|without|zero)|n['’]t) [\ *_]+
        (?:(?:longer|more|any|new|other|open|known|real|major|remaining|current(?:ly)?)\ +){0,2}
        block(?:ers?|ed)\b
      | (?:没有?|无|不再?) (?:任何|新的?|其他)? (?:阻塞[点项]?|卡点|卡在)""",
    re.IGNORECASE | re.VERBOSE,
)
_BLOCKERS = re.compile(
    r"(?:(?:\bblockers?|阻塞[点项]?|卡点)[*_]*\s*[:：][*_]*|\bblocked\s+(?:on|by)\b|卡在)"
    r"(.*(?:\n[ \t]*(?:[-*•]|\d+[.)、]).+)*)",
    re.IGNORECASE,
)
_VAGUE = re.compile(
    r"""(?: (?:currently\ |still\ )? (?:none|no|nothing|n/?a|unknown|tbd|all\ (?:good|clear|fine))
            (?:\ (?: at\ (?:the\ moment|present|this\ (?:time|point)|all) | (?:right\ |for\ )?now
                   | so\ far | yet | currently | today | left | known | remaining | new | major
                   | really | to\ report | any\ ?more ))*
          | (?:some(?:thing|\ issues?|\ problems?)|various|(?:a\ few|several)\ (?:things|issues))
            \b.{0,16}
          | (?:目前|当前|暂时?)? (?:无|没有|未知|一切正常) (?:问题|了)? | 一些问题.{0,4}
        ) \s* (?:$|[,.;:!(，。；！（–—]|-\ )""",
    re.IGNORECASE | re.VERBOSE,
)
_STILL_IN_THE_WAY = re.compile(
    r"""still\ (?!(?:work|push|go|try|look|investigat|debugg|fix|writ|finish|mak|think|do)ing)
        \w+ing\ \S+\ \S""",
    re.IGNORECASE | re.VERBOSE,
)
_A_NUDGE = re.compile(r"^.*\] \d\d:\d\d \| .*$", re.MULTILINE)
_DURATION = re.compile(r"(\d{1,5}(?:\.\d+)?)(?![\d:：])\s*(h|小时|s|秒)?", re.IGNORECASE)
_UNITS = {"h": HOUR, "小时": HOUR, "s": 1, "秒": 1}
_SHORTEST_BLOCKER = 8
"""In UTF-8 bytes, so that three Chinese characters are enough."""


@dataclass(frozen=True, slots=True)
class NewPromise:
    goal: str
    deliverable: str
    eta: float | None = None
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class ParsedMessage:
    promised: NewPromise | None
    blockers: list[str]
    has_filler: bool
    names_next_check: bool
    next_check_in: float | None


def parse_message(text: str) -> ParsedMessage:
    text = _A_NUDGE.sub("", text)  # An agent may quote what we sent it.
    promises = [promised for line in _PROMISE.findall(text) if (promised := _promise(line))]
    next_check = _NEXT_CHECK_AT.search(text)
    affirmed = _DENIED.sub("none", text)
    blockers = [one for listed in _BLOCKERS.findall(affirmed) for one in _blockers(listed)]
    for blocker in blockers:  # "Still failing on…" is no excuse when it is the blocker itself.
        affirmed = affirmed.replace(blocker, "", 1)
    return ParsedMessage(
        promised=promises[-1] if promises else None,
        blockers=blockers,
        has_filler=bool(_FILLER.search(affirmed)),
        names_next_check=bool(next_check),
        next_check_in=_duration(next_check[1]) if next_check else None,
    )


def is_filler(line: str) -> bool:
    """Whether a line says only that the work goes on, perhaps with a time."""
    return bool(_ONLY_FILLER.fullmatch(line) and _FILLER.search(line))


def _promise(line: str) -> NewPromise | None:
    columns = [column.strip() for column in re.split("[|｜]", line, maxsplit=3)]
    goal, deliverable, eta, reason = columns + [""] * (4 - len(columns))
    if not goal or not deliverable:
        return None
    return NewPromise(
        goal, deliverable.strip("`"), _duration(re.sub(r"^\D+", "", eta)), reason or None
    )


def _blockers(listed: str) -> list[str]:
    items = (
        re.sub(r"^\s*(?:[-*•]|\d+[.)、])", "", re.split(_NEXT_CHECK, line, flags=re.IGNORECASE)[0])
        for line in listed.splitlines()
    )
    return [
        item
        for item in (item.strip(" \t.,;|。，；") for item in items)
        if len(item.encode()) >= _SHORTEST_BLOCKER
        and not _VAGUE.match(item)
        and (_STILL_IN_THE_WAY.match(item) or not _FILLER.match(item))
    ]


def _duration(text: str) -> float | None:
    """Seconds. A bare number means minutes, and a time of day is no duration."""
    found = _DURATION.match(text)
    return float(found[1]) * _UNITS.get((found[2] or "").lower(), MINUTE) if found else None
