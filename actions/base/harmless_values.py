"""Tells what follows a label and is no secret: a placeholder, prose, an error's cause, or code.

Each test is narrow, since what passes one is shown. All are given short texts only.
"""

import re
from functools import cache

WORD_OF_A_NAME = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])"

_PLACEHOLDER = r"""(?x)
    [\W_]{0,3} | [*•.xX\#]+ | -?\d\d?
  | (?i: true | false | yes | no | on | off | none | null | nil | undefined | unset | empty
       | required | optional | missing | invalid | expired | ok | n/a ) [.)]?
  | (?: amd64 | arm64 | armhf | i386 ) (?: \ .* )?                   # dpkg's passwd:amd64
  | [\[<(] (?: [a-z][a-z _'-]+ | [A-Z][A-Z _-]+ | \*+ ) [\]>)] \.?
  | \$ (?: [A-Z_][A-Z\d_]+ | [a-z_]* (?: pass | pw | secret | token | key ) [a-z_]* | \w )
  | \$+ (?: \{ [A-Za-z_{\d] .* \} | \( (?: < .* | [a-z]{2} .* | [A-Z_]+ ) \) )
  | \{\{ .* \}\} | \#? \{ [A-Za-z_.]* (?: ![rs] )? \} | % (?: \( \w+ \) )? [sdrvq] (?: \\n )?
  | (?: ~ | \.\.? | \$[A-Z_]{3,} | \$\{\w+\} | /Users
      | / (?: app | bin | config | data | dev | etc | home | media | mnt | opt | path | proc | root
            | run | secrets? | srv | tmp | usr | var ) ) / [\w./${}-]*
"""
_OPTION = r"--[a-z][a-z\d-]{0,30}(?:=.*)?|-[a-z]{1,8}|-[A-Z]"

_COMMON_WORDS = """
    a about access after all also an and any are arg argument as at auth authentication available
    bad base be been before being bool boolean but by bytes called can can't cannot change changed
    char command completed config configured could created credentials data default denied dict
    disabled do does done during either else empty enabled enter entered error exists exit expected
    expired expires failed failing failure false field file flag for found from generated given has
    hash have hidden id if in incorrect input instead int integer invalid is it its key late length
    line list loaded may mismatch missing must muted name needed needs new no none not now null
    number object of ok on only option optional options or parameter pass passed passphrase passwd
    password paused permission please prompt provided pw pwd read redacted refreshed rejected
    required reset result returns revoked rotated running saved secret see set should skipped
    specified started str string success successful supplied switch text that the then this to
    token too true type unable unbound unchanged unknown updated use used user username using val
    valid value var variable was when which will with without wrong you your
"""
_ALSO_USED_AS_PASSWORDS = {"pass", "passphrase", "passwd", "password", "secret", "token"}
_BEGINS_A_SENTENCE = r"\(?[A-Z][a-z]+,?|[a-z]+(?:ed|ing|ly|al)"
_NAMES_WHO_SPEAKS = r"[a-z_-]{2,}\d?: +\w"

_TELLS_OF_A_FAILURE = r"(?i)\b(?:fail|error|fatal|invalid|unable|cannot|can't|could ?n).*\w $"
_FAILED_TO_HANDLE = r"""(?xi)
    \b (?: (?: failed | unable ) \ to | cannot | can't | could\ not | couldn't
         | (?: error | failed ) (?: \ while | \ when )? (?= \ [a-z]+ing\  ) )
    (?: \ (?! with\  | using\  ) [\w-]+ ){1,5} \ $
"""
_BEGINS_A_CAUSE = r"[(\[]?(?:[A-Za-z][a-z]*|[A-Z]{2,5}|x?\d{3})[)\]:,]? \S"
_NAMES_A_FAILURE = r"""(?x)
    E[A-Z]{2,11}
  | (?i: [a-z_.]* (?: error | exception | denied | invalid | forbidden | unauth | timeout | cancel
                    | not_?found | unavailable | unsupported | refused | failed | expired )
         [a-z_]* )
"""

_HUMP = r"(?: [A-Z][a-z]{2,}+ | [A-Z]{2,5}+ \b | I[dns] | O[fnr] | To | By )"
_CAMEL_CASE = rf"(?> [A-Z]? [a-z]+ {_HUMP}* | [A-Z]+ )"
_IDENTIFIER = rf"(?> [_$@]{{0,2}} {_CAMEL_CASE} (?: _ {_CAMEL_CASE} )* (?: 32 | 64 | 256 )? _? )"
_CALL = r"""(?x)
    (?: await\ | new\ )? [a-z_] [A-Za-z_.]{3,}
    (?: \(\) | [(\[] (?P<quote> ["'] ) [\w :.-]+ (?P=quote) [,)\]] ) [,;)]* (?! \S )
  | process\.env\.[A-Z]
"""


def is_a_placeholder(value: str) -> bool:
    """Whether a value stands in for a secret, says where one is, or says that there is none."""
    is_plain = re.fullmatch(_PLACEHOLDER, value) and not is_irregular(value, 8)
    return bool(is_plain) or value.startswith("•••")


def is_a_metavariable(word: str) -> bool:
    """Whether a word is a metavariable, as in `--password=PASSWORD`."""
    return word.isupper() and all(map(is_common, re.split("[_-]", word.strip("[],."))))


def is_no_argument(value: str) -> bool:
    """Whether what follows an option is the next option, or a help text."""
    word, _, rest = value.partition(" ")
    is_plain = re.fullmatch(_OPTION, word) or is_a_metavariable(word) or _is_no_password(word)
    return bool(is_plain) and not is_irregular(rest, 5)


def is_common(word: str) -> bool:
    """Whether this is one of the words that messages and manuals put after `password`."""
    return word.strip("().,:;!`'\"").lower() in _common_words()


def is_prose(word: str, rest_of_the_line: str) -> bool:
    """Whether the words are prose, such as `permission denied` or a parameter's description."""
    if re.match(_NAMES_WHO_SPEAKS, rest_of_the_line):
        return True
    further = rest_of_the_line.split()[1:6]
    if not any(map(is_common, further)):
        return _is_no_password(word) or is_a_metavariable(word)
    return is_common(word) or bool(re.fullmatch(_BEGINS_A_SENTENCE, word))


def is_a_cause(before: str, rest_of_the_line: str) -> bool:
    """Whether the words are an error's cause, as in `failed to get token: connection refused`."""
    if re.search(_FAILED_TO_HANDLE, before) and re.match(_BEGINS_A_CAUSE, rest_of_the_line):
        return True
    word = rest_of_the_line.partition(" ")[0].rstrip(".,:;)\"'")
    return bool(re.search(_TELLS_OF_A_FAILURE, before) and re.fullmatch(_NAMES_A_FAILURE, word))


def is_code(name: str, rest_of_the_line: str) -> bool:
    """Whether the value is plainly code: `getpass()`, or the label's own name passed on."""
    own_name = re.escape(name.rpartition(".")[2])
    lone = "$|" if name.startswith(("self.", "this.")) else ""
    handed_on = rf"(?:[a-z]+\.)?{own_name}(?:{lone}[,;)]+(?!\S))"
    return bool(re.match(_CALL, rest_of_the_line) or re.match(handed_on, rest_of_the_line))


def is_irregular(text: str, length: int) -> bool:
    """Whether a text has `length` letters and digits in a row that spell no name and no number."""
    regular = re.compile(rf"(?x) \d+ | {_IDENTIFIER} | [A-Z]{{2,5}} {_CAMEL_CASE}")
    return not all(map(regular.fullmatch, re.findall(rf"[A-Za-z\d]{{{length},}}", text)))


def _is_no_password(word: str) -> bool:
    return is_common(word) and word not in _ALSO_USED_AS_PASSWORDS


@cache
def _common_words() -> frozenset[str]:
    return frozenset(_COMMON_WORDS.split())
