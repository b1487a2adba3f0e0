"""Finds the secrets that are known by their labels: `PGPASSWORD=…`, `"token": "…"`, `--secret …`.

A label alone is not enough, since prose, help texts and source code are full of them. So a name
is graded by how surely it labels a secret, and the less sure it is, the more its value must look
like one.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from actions.base import harmless_values as harmless
from actions.base import value_reading
from actions.base.quoting import Stretch
from actions.base.value_reading import GLANCE, QUOTE, Value, run_of

_NOTHING, _ABOUT_ONE, _MAYBE_A_KEY, _TOKEN, _PASSWORD = range(5)

_HINT = r"""(?xia)
    (?: pass | secret | token | key | pw | psk | auth | cred | sig | sess | cookie | webhook
      | identified | _pat\b ) [\w.-]{0,60}+
"""
"""Finds the end of every name that `_GRADES` could match, and is quick to search for."""
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

# These three are matched against a name's words, in lower case and with `_` before each.
_GRADES = {
    _PASSWORD: r"""(?x)
        (?: passw(?:or)?d | pass_?phrase | passcode | secret | [a-z]_?pass | psk | masterauth
          | ^_identified | [a-z] _? pwd | (?: [a-z]_ | root | bind | admin | user | db ) pw
          | (?: api | secret | access | private | account | encryption | master | signing | auth
              | shared | licen[sc]e | app | subscription | admin | unseal | sse_c(?:ustomer)? )
            _? key (?: _base | _data )? ) $""",
    _TOKEN: r"(?:token|^_(?:pass|pwd?)|_(?:session|phpsess|jsession)id|webhook_url|secret_id)$",
    _MAYBE_A_KEY: r"""(?x)
        (?: key (?: _data )? | _auth | _creds | credentials? | _sig | signature | _pat | cookie
          | passwords | secrets | webhook ) $""",
}
_NO_SECRET = r"""(?x)
    _(?: no | ask | has | is | use | with(?:out)? | show | skip | prompt | needs? | allow )
    _? (?: pass[a-z]* | secret | token | key ) $
  | _(?: public | pub | foreign | sort | cache | host | partition | idempotency ) _? key $
  | _(?: next | prev | page | continuation | per | max | min | num | [be]os | pad | unk | cls
       | sep | mask | start | end | stop | unexpected | cancellation ) _? token $
  | (?: _(?: first | second | last | by | com | sur | over | low | high | multi | render | get )
        _? pass | ^_oldpwd ) $
"""
_ABOUT_A_SECRET = r"""(?x)
    _(?: file | path | dir | fd | sock | command | cmd | id | name | ref | arn | type | ur[il]
       | endpoint | username | env | var | stdin | method | mode | policy | provider
       | prompt | format | prefix | header | field | label | version | count | size | length | limit
       | ttl | timeout | expir[a-z]+ | algorithm | fingerprint | sha | digest
       | authentication | required | enabled | error | regex | pattern | store
     ) s? (?: _ | $ )
"""

_IS = r"""(?: => (?= [\s"'] ) | [:?]= | = (?! (?<= \s= ) [=~] ) | : (?! : | // ) )"""
_LINK = rf"""(?xim)
    (?P<pair> {QUOTE}? ,? \s{{0,60}}+ (?: [+-] \s{{1,60}}+ )? (?<! \w ) {QUOTE}?  # name, value
              (?: parameter )? value {QUOTE}? \ ? [:=] \ ? )
  | (?P<assigned> (?: : \ [\w.|&\[\] ]{{1,30}} (?= = \ ["'] ) )?  # with a type
                  {QUOTE}? \]? [ \t]{{0,40}}+ {_IS} [ \t]{{0,40}}+ (?: \[ (?= {QUOTE} ) )?
              | (?: %5D )? %3D | %5D= )
  | (?P<element> > (?: <!\[CDATA\[ )? )
  | (?P<listed> {QUOTE} , \s{{0,60}}+ (?= [bu]? {QUOTE} ) | {QUOTE} \ (?= {QUOTE} ) )
  | (?P<spaced> (?: \ with \ \w+ )? \ by \ | \ is :? \ | \ for \ \S{{1,80}} : \ (?= \S++ $ )
              | \ \\ \n \s{{0,60}}+ | [ \t] (?: [ \t]{{1,40}}+ (?= \S++ $ | [A-Za-z]++ \d ) )? )
"""
"""What lies between a name and its value. The group's name is the label's form."""
_YAML_BLOCK = r"[|>][+-]?\r?\n([+-]?[ \t]{1,80}+)(?P<lines>.*" + run_of(r"\n\1.*") + ")"
_CONTENT_OF_AN_ELEMENT = r"[^<\n]{1,4000}?(?=(?:\]\]>)?</)"

_BEFORE_A_PARAMETER = r"(?:[?&%#]|&amp;|\\u0026|[^\s,;][,;]|=\S+; )$"
_BEFORE_A_DIRECTIVE = r"""(?x) \b
    (?: (?: login | user | machine ) \s+ (?! and\  | or\  | name\  ) \S+ \s+
      | (?: set | setenv | ENV | git\ config ) \  (?: -[\w-]+ \  )?
      | config \  (?: set | create | update | --file ) \  (?: \S+ \  ){0,8} \S* ) \Z
"""
_DIRECTIVES = {"requirepass", "masterauth", "rootpw", "bindpw"}
_TECHNICAL = r"(?i)[\d.hms]+|\W.*|.*(?:sha-?\d|md5|base64|oauth2|pbkdf2|argon2|x509|pkcs|aes\d).*"
_OPTION = r"--\w|-(?!p)\w|-p(?:ass|w)"
"""An option may have one dash, though `-pMyPassword` is an option and its value."""
_TALLY = r"(?i)\d+[ ,;]+(?:fail|skip|warn|error|total)"
_A_TEST = r"(?i)test|spec|\.(?:sh|py)$|^[a-z]+/|\s"
_LOGIN = r"[\w.@-]+:[^\s/:]{4,}"
_UUID = r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"


class _Label:
    """A name that may label a secret, and what stands around it."""

    def __init__(self, text: str, at: int, grade: int, link: re.Match[str]) -> None:
        self.name, self.grade = text[at : link.start()], grade
        self.link, self.form = link[0], link.lastgroup
        self.text_before = text[max(0, at - GLANCE) : at]
        self.before = self.text_before.rpartition("\n")[2]
        self.after = text[link.end() : link.end() + GLANCE].partition("\n")[0].rstrip()
        self.is_an_option = bool(re.match(_OPTION, self.name)) and ":" not in self.link
        self.is_a_variable = self.name.isupper() and self.link == "="
        self.is_a_parameter = self.link.upper() in ("=", "%3D") and bool(
            re.search(_BEFORE_A_PARAMETER, self.before[-40:])
        )
        """Whether the label is a parameter of a URL, a connection string or a mount."""


def places(text: str) -> Iterator[Stretch]:
    """Find labelled secrets. Each search resumes after the last match, so nothing is read twice."""
    at, find_hint = 0, re.compile(_HINT).search
    while hint := find_hint(text, at):
        at = hint.end()
        if place := _labelled(text, _start_of_the_name(text, hint.start()), at):
            yield place
            at = place[1]


def _start_of_the_name(text: str, hint_at: int) -> int:
    before = value_reading.line_before(text, hint_at)
    start = hint_at - len(before) + len(before.rstrip(_NAME_CHARACTERS))
    escape = re.compile(r"(?<=\\)(?:[nrt]|u0026)").match(text, start, hint_at)
    return escape.end() if escape else start


def _labelled(text: str, name_at: int, name_end: int) -> Stretch | None:
    grade = _grade(text[name_at:name_end])
    if not grade or not (link := re.compile(_LINK).match(text, name_end)):
        return None
    label, at = _Label(text, name_at, grade, link), link.end()
    if label.form == "element":
        is_a_tag = label.before.endswith(("<", ":"))
        content = re.compile(_CONTENT_OF_AN_ELEMENT).match(text, at) if is_a_tag else None
        if content and _is_a_secret(label, Value(text, at, content.end(), is_quoted=True)):
            return content.span()
    elif grade > _MAYBE_A_KEY and (block := re.compile(_YAML_BLOCK).match(text, at)):
        return block.span("lines")
    elif _is_a_secret(label, value_reading.read(text, name_at, at, at + GLANCE)):
        value = value_reading.read(text, name_at, at, len(text))
        return value.start, value.end
    return None


@lru_cache(maxsize=1024)
def _grade(name: str) -> int:
    words = [f"_{word.lower()}" for word in re.findall(harmless.WORD_OF_A_NAME, name)]
    for count in range(len(words), max(0, len(words) - 4), -1):
        head, rest = "".join(words[:count]), "".join(words[count:])
        if grade := next((each for each in _GRADES if re.search(_GRADES[each], head)), _NOTHING):
            if re.search(_NO_SECRET, head) or name[-1] == ".":
                return _NOTHING
            if not rest:
                return grade
            if grade == _MAYBE_A_KEY or "." in name:  # As in `key_size` and `token.py`.
                return _NOTHING
            return _ABOUT_ONE if re.search(_ABOUT_A_SECRET, rest) else _MAYBE_A_KEY
    return _NOTHING


def _is_a_secret(label: _Label, value: Value) -> bool:
    if harmless.is_a_placeholder(value.text) or _labels_something_else(label):
        return False
    word = value.text if value.is_quoted else value.text.partition(" ")[0]
    grade = _grade_in_its_place(label)
    if grade == _ABOUT_ONE:
        return label.name.isupper() and label.form == "assigned" and _looks_random(word)
    if grade == _MAYBE_A_KEY:
        return _is_a_key(label, word)
    if grade == _TOKEN and _is_a_parsers_token(value.text):
        return False
    if label.form in ("spaced", "listed"):
        if label.is_an_option:
            is_help = re.match(r"[a-z]+ {2,}[A-Z][a-z]", label.after)
            return value.is_quoted or not (is_help or harmless.is_no_argument(value.text))
        return _is_a_secret_after_a_word(label, word, value.is_quoted)
    if label.is_an_option:
        return not harmless.is_a_metavariable(word)
    if value.is_quoted or label.is_a_variable or label.is_a_parameter:
        return True
    is_a_colon = label.link.endswith(": ")
    if is_a_colon and harmless.is_a_cause(label.before, label.after):
        return False
    if harmless.is_prose(word, label.after if ":" in label.link else ""):
        return False
    return not harmless.is_code(label.name, label.after)


def _grade_in_its_place(label: _Label) -> int:
    """A variable, an option or a parameter is surer than the same name in prose or code."""
    if label.grade == _ABOUT_ONE:
        return label.grade
    is_of_a_password = label.name.isupper() and re.search("PASS|PW", label.name)
    if is_of_a_password and label.form == "assigned":
        return _PASSWORD
    if label.is_a_parameter and (label.grade == _TOKEN or "sig" in label.name.lower()):
        return _PASSWORD
    return max(label.grade, _TOKEN) if label.is_a_variable else label.grade


def _labels_something_else(label: _Label) -> bool:
    """Whether the label is a test's verdict, a file that grep names, `PWD` or an empty variable."""
    if label.name.lower() == "pass" and _is_a_verdict(label):
        return True
    if label.link.strip().startswith(":") or label.form in ("spaced", "listed"):
        return bool(re.search(r"\S/$", label.before))
    is_a_folder = label.name.lower() == "pwd" and re.match(r"""["']?/(?!\S*;\w+=)""", label.after)
    return bool(is_a_folder and not label.is_a_parameter) or (
        label.name.isupper() and label.link == "= "
    )


def _is_a_verdict(label: _Label) -> bool:
    """Whether `PASS` is a test's verdict. As a key in YAML, it would be indented."""
    if label.before.endswith("--- ") or re.match(_TALLY, label.after):
        return True
    if label.name == "pass" or "=" in label.link or label.before.isspace():
        return False
    word = label.after.partition(" ")[0]
    return bool(re.search(_A_TEST, label.after)) and not _looks_random(word)


def _is_a_parsers_token(value: str) -> bool:
    """Whether the value is a parser's token, or a count of tokens."""
    return len(value) <= 5 and not harmless.is_irregular(value, 5)


def _is_a_key(label: _Label, word: str) -> bool:
    """Whether a word is a secret after a weak label, such as `key` or `auth`."""
    if " " in word or (label.form in ("spaced", "listed") and not label.is_an_option):
        return False
    if re.search("(?i)auth|cred", label.name) and re.fullmatch(_LOGIN, word):
        return True
    is_likelier = label.is_an_option or label.is_a_parameter or "passw" in label.name.lower()
    return _looks_like_a_key(word) or (is_likelier and _looks_random(word))


def _is_a_secret_after_a_word(label: _Label, word: str, is_quoted: bool) -> bool:
    """Whether the word after `password` is one, as in `.netrc` or SQL.

    In prose it mostly is not.
    """
    if label.form == "spaced":
        if is_quoted and re.search(r"(?i)password$|passphrase$|identified", label.name):
            return True
        if label.name in _DIRECTIVES or re.search(_BEFORE_A_DIRECTIVE, label.text_before):
            return not harmless.is_common(word)
    elif label.before.endswith(("define('", 'define("')):
        return True
    if label.name.lower().endswith(("token", "identified")) or label.name.lower() == "secret":
        return _looks_like_a_key(word)
    return _looks_like_a_password(word)


def _looks_random(word: str) -> bool:
    return _looks_like_a_password(word) or bool(re.fullmatch(r"\d{6,}", word))


def _looks_like_a_password(word: str) -> bool:
    return harmless.is_irregular(word, 6) and not re.fullmatch(_TECHNICAL, word)


def _looks_like_a_key(word: str) -> bool:
    is_encoded = re.fullmatch(r"[\w+/=%:~.-]{10,}", word) and harmless.is_irregular(word, 10)
    return bool(is_encoded or re.fullmatch(_UUID, word))
