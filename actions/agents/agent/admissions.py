"""What a worker's final answer says that it could not do."""

import re
from collections.abc import Iterator
from itertools import pairwise

_END_SEARCHED = 100_000
_LONGEST_LINE = 2000
_MOST = 20

_FENCE = re.compile(r"(?m)^[ \t]{0,8}(?:```[^`\n]*|~~~.*)$")
_HEADING = re.compile(r"#{1,6} |(\*\*|__)[^*_]+\1:?$")
_BULLET = re.compile(r"([-*+•]|\d{1,3}[.)]) +")
_SENTENCE_END = re.compile(r"(?<=[.!?]) |(?<=。)")
_QUOTATION = re.compile(r'`[^`]*`|"[^"]*"|“[^”]*”')

_LABEL = re.compile(
    r"""(?ix) (?:^[\W\d_]{0,12} | (?<=[.!?]\ )[*_]{0,3}) (?:(?:what|things)\ )? (?:I\ )?
    (?: (?:could\ ?n[o'’]t | (?:was\ )?unable\ to)\ (?:do|complete|finish|be\ done)
      | not\ (?:done|completed|implemented) | left\ undone | blocked(?=[*_]*:\W*\ [a-z]) )
    [*_\ ]{0,4} (?: [:：][*_]{0,3} | [—–] | -\  | $ )"""
)
_DENIAL = re.compile(
    r"""(?ix) [\W_]* (?: $ | (?:there\ (?:was|is)\ )?
    (?: nothing | none | n/?a | nil | not\ applicable | 0 | 无
      | no\ (?:\w+\ )?(?:blockers|issues|gaps|items)
      | (?:all|everything)(?:\ \w+){0,3}\ (?:done|met|completed?) )
    (?: \ (?: else | so\ far | of\ note | to\ report | outstanding | remain(?:s|ing) | significant
            | (?:in|within|for)\ (?:\w+\ )?(?:scope|part|task) | (?:that\ )?I\b[^.;,]*
            | (?:(?:was|is)\ )?(?:left(?:\ undone|\ out)?|blocked(?:\ me)?|skipped) ) )*
    \ ?(?: $ | [^\w\ ] | _ ) (?!\W*(?:except|but|apart|other\ than|besides|aside)\b) )"""
)

_WORKER = r"\b(?:I|we)(?:['’](?:m|ve))?\ (?:(?:also|still|therefore|simply|have|had|am)\ )?"
_WORKER_IMPLIED = (
    r"(?:^|^(?:I|we|\w+ed|wrote|made|ran|built)\b(?:(?!\b(?:where|when|that|who)\b).)*"
    r"\b(?:but|and|though)\ (?:also\ |still\ )?)"
)
_WAS_UNABLE = r"""(?: could\ ?n[o'’]t | (?:was\ |were\ )?(?:unable|not\ able)\ to
    | (?:(?:was|were)n['’]t|(?:have\ ?)?n[o'’]t\ been)\ able\ to | did\ ?n[o'’]t\ manage\ to )"""
_ADMISSION = re.compile(
    rf"""(?ix) (?:{_WORKER}|{_WORKER_IMPLIED}) {_WAS_UNABLE}
    | \bI\ (?:also\ |still\ )?can(?:\ ?not|['’]t)
    | {_WORKER} (?: failed\ to | gave\ up | ran\ out\ of | blocked\ (?:by|on)
        | (?:did|have)?\ ?n[o'’]t\ (?:yet\ )?(?:implement|finish|complete|get\ (?:a?round\ )?to\b)
        | skipped\ (?:the|\w+ing)\b )
    | ^skipped(?:\ the\b|:\ [a-z])
    | \b(?:could\ ?n[o'’]t|can\ ?not|can['’]t)\ be\ (?:run|tested|verified|completed|done)\b
    | \b(?:tests?|suite|checks?)\ could\ ?n[o'’]t\ (?:run|start)\b
    | \bnone\ of\ .{{1,60}}\ could\ be\ (?:run|tested|verified)\b
    | (?:\bnot|n['’]t)\ run\b.*
        \b(?:unavailable|not\ (?:installed|available)|no\ network|missing|sandbox|blocked)
    | 未能 | (?:^|我|但|但是|因此)无法"""
)
_NO_SHORTFALL = re.compile(
    r"""(?ix) (?:not|n['’]t|able\ to)\ (?: think\ of | resist | help | be\ \w+er\b | rule\ out
        | (?:find|see|spot)\ (?:any(?!\ way)|a\ reason|other|another|further|more) )
    | \b(?: at\ first | initially | previously | originally | before\ (?:the|this|my) | no\ longer
        | after\ (?:the|this|my)\ (?:fix|change) | any\ ?more
        | so\ I\ (?:used|installed|switched|wrote|added) | nothing\ (?:that\ )?(?:I|we)
        | (?:if|when|whenever|that|which)\ (?:I|we|(?:an?\ )?\w+\ (?:could|can))\ ?n[o'’]t
        | (?:if|when)\ (?:I|we)\ (?:could|can)
        | unrelated | out\ of\ scope | not\ (?:needed|requested) | as\ (?:you\ )?(?:asked|requested)
    )\b"""
)


def admissions(answer: str) -> list[str]:
    """What stands under the answer's "Could not do" labels, or else its sentences that say so.

    What a worker chose to leave alone, or says of the program's behaviour, is no admission.
    """
    lines = _prose_lines(answer)
    found = [*_labelled(lines)] or [*_said_in_passing(lines)]
    return [*dict.fromkeys(found)][:_MOST]


def _prose_lines(answer: str) -> list[str]:
    """The lines outside code blocks and block quotes. A block that never closes hides nothing."""
    *pieces, last = _FENCE.split(answer)
    prose = "".join([*pieces[::2], last])[-_END_SEARCHED:]
    lines = (" ".join(line[:_LONGEST_LINE].split()) for line in prose.splitlines())
    return [line for line in lines if not line.startswith(">") or _LABEL.match(line)]


def _labelled(lines: list[str]) -> Iterator[str]:
    for below, line in enumerate(lines, start=1):
        if label := _LABEL.search(line):
            beside = line[label.end() :]
            items = [beside] if _bare(beside) else _items(lines[below : below + _MOST])
            yield from (_bare(item) for item in items if not _DENIAL.match(_bare(item)))


def _items(lines: list[str]) -> list[str]:
    """The bullets, or the one paragraph, with which the lines begin."""
    items: list[str] = []
    for above, line in pairwise(["", *lines]):
        if _HEADING.match(line) or _LABEL.match(line):
            break
        if _BULLET.match(line) or (line and not items):
            items.append(line)
        elif line and above:
            items[-1] += f" {line}"
        elif line:
            break
    return items


def _said_in_passing(lines: list[str]) -> Iterator[str]:
    for line in lines:
        unlabelled = line[: label.start()] if (label := _LABEL.search(line)) else line
        for sentence in map(_bare, _SENTENCE_END.split(unlabelled)):
            own_words = _QUOTATION.sub("…", sentence)
            if _ADMISSION.search(own_words) and not _NO_SHORTFALL.search(own_words):
                yield sentence


def _bare(words: str) -> str:
    words = words.strip()
    bullet = _BULLET.match(words)
    return words[bullet.end() if bullet else 0 :].replace("**", "").strip()
