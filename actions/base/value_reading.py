"""Reads the value that follows a label, however a shell, a language or a file has quoted it.

Where output does not show the end of a value, as when dash traces a passphrase without quotes,
too much is taken rather than too little.
"""

import re

GLANCE = 200
"""How many characters are read before a label, and of a value that may not be a secret."""

QUOTE = r"""(?: '"'"' | '\\'' | \\{0,7} ["'] )"""
"""A quote, also as it is escaped within another string."""
_OPENING = rf"""(?x) (?P<prefix> (?:\\')+ | [$bur] )? (?P<quote> {QUOTE} )"""
_QUOTE_WITHIN = r"""\\? ' (?:\\')+ '? | \\? ' (?:"'")+ '? | '' | \\."""
_AFTER_A_STRING = r"""(?= \\{0,7} ["']? (?: [\s,;:&|)\]}>/.] | \\[nr] | \Z ) )"""
_AFTER_A_WORD = r"""
    (?= [,;:&|)\]}>/.]{0,3} (?: \s | \Z ) | [,;&] (?: [A-Za-z_][\w.-]{2,40} = | [a-z]{3,40} \s ) )
"""
"""A stricter end of a string, for where a quote may be the first character of a secret."""
_ENDS_AN_OUTER_STRING = r"""(?x) \\{0,7} ["'] (?: [\s,;)\]}] | \. \w | \Z )"""

_WELL_KNOWN_PROGRAM = r"""
    (?: pg\w+ | psql | mysql\w* | mariadb\S* | mongo\w* | redis-cli | sqlcmd | restic | borg\w*
      | duplicity | kopia | rclone | rsync | aws | az | gcloud | gh | git | curl | wget | ssh\w*
      | scp | sftp | docker\S* | podman | kubectl | helm | terraform | ansible\S* | vault | gpg
      | make | npm | npx | node | yarn | pip3? | python[\d.]* | pytest | ruby | perl | php | java
      | (?: ba | da | z )? sh | env | exec | sudo | nice | nohup | timeout | echo | true | runvigil
      | [\w-]{1,40} \. (?: sh | py ) ) ["']? (?! \S )
"""
_PLAINLY_A_PROGRAM = rf"{_WELL_KNOWN_PROGRAM} | [.~]{{0,2}} / [\w-] | [a-z]+ [_.-] [a-z_.-]+ (?!\S)"
_A_PROGRAM = r"[a-z][\w.-]*+"
_OPTIONS = r"\ (?: --?[A-Za-z] | \.?/ )"
_AN_ARGUMENT = r"[a-z\d_.:@/=-]+|[A-Z_]+|[A-Z][a-z]+"
_A_SETTING = r"[A-Za-z_] [A-Za-z_.-]{1,40}+ \d{0,2}"
_SOMETHING_ELSE = r"""
    [A-Za-z_][\w.-]+ (?: = | :\s ) | --?[A-Za-z][\w-]* (?: [\s=] | \Z ) | \d? [<>]{1,2} [\s&/]
  | (?: [#\\|;] | && | \|\| ) (?! \S ) | \( [a-z]+ \s | \+ [\w./-]+ : \d+ > | •••
"""
_MOST_WORDS = 24

_LEADS_A_LINE = r"""(?x) [\s+<>*\#;-]* (?: \d+ : \s* )?"""
_TRACED = r"(?:^|: )\++ "
_DECLARES = r"\b(?:export|local|readonly|declare -\w+|typeset -\w+) (?:\w+=\S* )*$"
_BEFORE_A_SCRIPT = r"""(?:-[a-z]*c|eval)["']?,? ?$"""
_IN_A_SCRIPT = r"""sh["']?,? ?["']?-[a-z]*c["']?,? ?(?P<quote>["'])[^"']*$"""
"""Within a `sh -c` script and outside its own quotes, where an operator ends a word."""
_RCLONE = r"""(?:(?:^|[\s"'=]):\w+|\brclone .*),\S*$"""


class Value:
    """A value's text and its position, both without its quotes."""

    def __init__(self, text: str, start: int, end: int, *, is_quoted: bool = False) -> None:
        self.start, self.end, self.is_quoted = start, end, is_quoted
        self.text = text[start:end]


def line_before(text: str, at: int) -> str:
    """The line up to `at`. A long one is cut, so that looking back costs the same everywhere."""
    return text[max(0, at - GLANCE) : at].rpartition("\n")[2]


def is_traced(before: str) -> bool:
    """Whether `set -x` may have printed the line that begins with `before`."""
    return bool(re.search(_TRACED, before))


def run_of(piece: str) -> str:
    """A possessive pattern for any number of `piece`.

    Before 3.11.5, Python's `*+` keeps what a failed try has read, unless `(?!)` is tried last.
    """
    return f"(?:{piece}|(?!))*+"


def end_of_a_run(piece: str, text: str, at: int, limit: int) -> int:
    return _end_of(run_of(piece), text, at, limit)


def read(text: str, label_at: int, at: int, limit: int) -> Value:
    """Read the value at `at`, up to `limit`. Its label is the text from `label_at` to `at`."""
    before, label = line_before(text, label_at), text[label_at:at]
    around = re.search(rf"(?x) {QUOTE} \Z", before[-8:])
    if around and around[0][-1] not in label:
        outside = before.removesuffix(around[0])
        if not (outside[-1:].isalnum() or re.search(_BEFORE_A_SCRIPT, outside)):
            if not (label.startswith("-") or re.search(_DECLARES, outside)):
                limit = _start_of_another(text, at, limit, label)
            return Value(text, at, _closing(text, at, limit, around[0]))
    if opening := re.compile(_OPENING).match(text, at, limit):
        quote = opening["quote"]
        is_within = (before + label).count(quote) % 2
        if is_within and re.compile(_ENDS_AN_OUTER_STRING).match(text, at, limit):
            return Value(text, at, at)
        if is_within or re.search("[\"']", label):
            then = _AFTER_A_STRING
        elif before.endswith(",") and re.search(_RCLONE, before):
            then = "(?=[,:])"
        else:
            then = r"(?!\S)" if _is_a_shell_label(label) and is_traced(before) else _AFTER_A_WORD
        end = _closing(text, opening.end(), limit, quote, then)
        return Value(text, opening.end(), end, is_quoted=True)
    return Value(text, at, _end_of_a_bare_value(text, at, limit, before, label))


def _closing(text: str, at: int, limit: int, quote: str, then: str = _AFTER_A_STRING) -> int:
    """Where the string ends. One that never does takes the rest of its line."""
    closes = re.escape(quote) + then
    if len(quote) > 1:
        within = "|".join(re.escape(way.replace("'", quote)) for way in ("'\"'\"'", "'\\''"))
        piece = rf"{within} | (?! {closes} ) (?: \\{{2,}}+ . | . )"
    else:
        piece = rf"{_QUOTE_WITHIN} | (?! {closes} ) ."
    end = end_of_a_run(piece, text, at, limit)
    if text.startswith("\n", end) and quote not in text[at:end]:
        further_lines = rf"(?: [^{quote[-1]}]{{0,8000}}+ (?<! [\s=(] ) (?= {quote[-1]} (?!\S) ) )?"
        return _end_of(further_lines, text, end, limit)
    return end


def _start_of_another(text: str, at: int, limit: int, label: str) -> int:
    """A string that begins `NAME=a b` may also be a command, or a list of settings."""
    separators = " " if _is_a_shell_label(label) else " &;,"
    goes_on = rf"(?x) [{separators}] {_A_SETTING} = | \ {_WELL_KNOWN_PROGRAM}"
    other = re.compile(goes_on).search(text, at, min(limit, at + GLANCE))
    return other.start() if other else limit


def _end_of_a_bare_value(text: str, at: int, limit: int, before: str, label: str) -> int:
    if label.upper().endswith("%3D"):
        return end_of_a_run(r"""(?! %26 ) [^\s&"']""", text, at, limit)
    if before.endswith(("?", "&", "&amp;", "\\u0026")):
        return end_of_a_run(r"""(?! \\{1,7} ["u] | '(?!\w) ) [^\s&"<>]""", text, at, limit)
    if label.endswith("=") and re.search(r"=[^=]*; ?$", before):
        in_braces = r"\{ (?: [^}\n] | \}\} ){0,200} \} (?! [^;\s\"'] )"
        up_to_the_next = r"""[^;\n"']{0,200}+ (?= ; )"""
        if (end := _end_of(f"(?: {in_braces} | {up_to_the_next} )?", text, at, limit)) > at:
            return end
    if before.endswith(",") and re.search(_RCLONE, before):
        return _end_of(r"""[^\s,:]*+""", text, at, limit)
    if script := re.search(_IN_A_SCRIPT, before):
        return end_of_a_run(rf"\\. | (?! [;&|)] ) [^\s{script['quote']}]", text, at, limit)
    end = _end_of_a_word(text, at, limit, before, label)
    return _end_of_a_passphrase(text, at, end, limit, before, label) if end > at else end


def _end_of_a_word(text: str, at: int, limit: int, before: str, label: str) -> int:
    """Where an unquoted word ends, less any punctuation of the text around it."""
    stops = [r"\s"]
    if not (_is_a_shell_label(label) or text.startswith(("&", ";", ","), at)):
        stops.append(r"(?<! \s ) [&;,] [A-Za-z] [a-z_.-]{3,40}+ =")
    for quote in "'\"":
        if (before + label).count(quote) % 2:
            stops.append(rf"""\\{{0,7}} {quote} (?: [\s,;:)\]}}] | \Z ) | \\[nr]""")
    end = end_of_a_run(rf"\\\  | (?! {' | '.join(stops)} ) .", text, at, limit)
    closers = [b for a, b in ("()", "[]", "{}") if before.count(a) > before.count(b)]
    stands_alone = re.fullmatch(_LEADS_A_LINE, before) and text[end : end + 1] in "\r\n"
    if (stands_alone and _is_a_shell_label(label)) or (is_traced(before) and not closers):
        return end
    return at + len(text[at:end].rstrip("".join([",;", *closers])))


def _end_of_a_passphrase(text: str, at: int, end: int, limit: int, before: str, label: str) -> int:
    """Extend an unquoted value over further words, where its line may hold nothing else."""
    is_assigned = not label.startswith("-") and label.rstrip().endswith(("=", ":"))
    leads = is_assigned and re.fullmatch(_LEADS_A_LINE, before)
    begins_with_a_word = text[at:end].rpartition(":")[2].isalpha()
    if (leads and label.endswith(" ")) or (is_assigned and re.search(_DECLARES, before)):
        stop = _SOMETHING_ELSE
    elif leads or (is_assigned and label.isupper() and is_traced(before)):
        subcommands = "" if begins_with_a_word else rf"(?: \ {_A_PROGRAM} ){{0,2}}"
        stop = rf"{_SOMETHING_ELSE} | {_PLAINLY_A_PROGRAM} | {_A_PROGRAM} {subcommands} {_OPTIONS}"
    elif is_traced(before):
        stop, is_assigned = f"{_SOMETHING_ELSE} | {_WELL_KNOWN_PROGRAM}", False
    else:
        return end
    next_word = re.compile(rf"(?x) \ ++ (?! {stop} ) (\S+)").match
    words: list[re.Match[str]] = []
    while len(words) < _MOST_WORDS and (
        word := next_word(text, words[-1].end() if words else end, limit)
    ):
        words.append(word)
    if not (is_assigned or (begins_with_a_word and len(words) > 1)):
        while words and re.fullmatch(_AN_ARGUMENT, words[-1][1]):
            words.pop()
    return words[-1].end() if words else end


def _is_a_shell_label(label: str) -> bool:
    """Whether a label is a shell variable or an option, whose value punctuation does not end."""
    return label.startswith("-") or label.isupper()


def _end_of(pattern: str, text: str, at: int, limit: int) -> int:
    found = re.compile(pattern, re.VERBOSE).match(text, at, limit)
    return found.end() if found else at
