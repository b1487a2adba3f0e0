"""Finds the passwords that only their program marks as such: `mysql -p…`, `curl -u me:…`.

The same option is harmless elsewhere, as in `mkdir -p`, so each is looked for only in a command
of the programs that take a password by it.
"""

import re
from collections.abc import Iterator
from itertools import accumulate

from actions.base import harmless_values as harmless
from actions.base import value_reading
from actions.base.quoting import Stretch
from actions.base.value_reading import GLANCE

_GAP = r"""(?: \\?["']? ,? (?> (?: \s | \\\n ){1,60} ) | \\?["'] , )"""
"""Between two arguments, in a command line or in a list of strings."""
_ARGUMENT = rf"{_GAP} [^\s,]{{1,200}}+"


class _PasswordOption:
    def __init__(
        self, programs: str, label: str, gap: str, login: str = "", until: str = "(?!)"
    ) -> None:
        """With `login`, the argument is a user's name, that character, and the password.

        From `until` on, the arguments are another program's.
        """
        self.programs, self.login, self.until = programs, login, until
        self.lead = rf"""(?x) (?<= [\s"'] ) (?: {label} ) {gap}"""


def _option(programs: str, names: str, login: str = "", until: str = "(?!)") -> _PasswordOption:
    """An option whose value follows a space or `=`, or is joined to it."""
    return _PasswordOption(programs, names, f"(?: {_GAP} | = )?", login, until)


def _joined(programs: str, names: str) -> _PasswordOption:
    """An option whose value must be joined to it.

    Given alone, it prompts for the password. `docker` also names these programs, with a port.
    """
    return _PasswordOption(programs, names, r"(?! \s | [\d.]+ : [\d:]+ (?! \S ) )")


def _after(programs: str, words: str) -> _PasswordOption:
    return _PasswordOption(programs, words, _GAP)


_SSH = r"""[\s"'/] (?: (?:auto)?ssh | sshfs | ssh-copy-id | scp | sftp | rsync ) ["']? [,\s]"""
_REDIS = "(?:redis|valkey|keydb)-(?:cli|benchmark)"
_RULES = (
    _joined(r"mysql\w{0,20}|mariadb[\w-]{0,20}|mariabackup|xtrabackup", "-p"),
    _after("mysqladmin|mariadb-admin", "password"),
    _option("sshpass", "-v?p", until=_SSH),
    _option("curl", r"-[sSLfkvigGIN]{0,6}[uUE] | --(?:proxy-)?(?:user|cert) (?![\w-])", ":"),
    _option("curl", r"-b | --cookie (?![\w-])", "="),
    _option("curl", "--oauth2-bearer"),
    _option("https?|xh", "-a", ":"),
    _option("etcdctl", r"--user (?![\w-])", ":"),
    _option("lftp", "-u", ","),
    _option("smbclient|rpcclient|smbget|samba-tool", "-U | --user", "%"),
    _option(_REDIS, "-a"),
    _after(_REDIS, "auth | AUTH"),
    _option(
        "docker|podman|buildah|skopeo|nerdctl|oras|helm|az|oc|cf",
        r"""login (?= [\s"'] ) [\s\S]{1,300}? (?<= [\s"'] ) -p""",
    ),
    _option("mongo(?:sh|dump|restore|export|import|stat)?|cqlsh|cypher-shell", "-p"),
    _option("useradd|usermod|ncftp(?:get|put)?", "-p"),
    _joined("7z[arz]?|rar|unrar", "-h?p"),
    _option("zip|unzip|sqlcmd|bcp|isql|ipmitool|mosquitto_[ps]ub", "-P"),
    _option("ldap(?:search|add|modify|delete|passwd|whoami)", "-w"),
    _option("ldappasswd|slappasswd", "-s"),
    _option("ssh-keygen", "-[NP]"),
    _option("snmp(?:get|set|walk|bulkwalk)", "-[cAX]"),
    _after("openssl", "-[kK]"),
    _after("rclone", "obscure | reveal"),
    _after("rabbitmqctl", f"(?: add_user | change_password ) {_ARGUMENT}"),
    _after("htpasswd", f"-[a-zA-Z]{{0,3}}b[a-zA-Z]{{0,3}} {_ARGUMENT} {_ARGUMENT}"),
    _PasswordOption("sqlplus|expdp|impdp|rman", r"\w{1,40} /", r"(?= \S{1,200} @ )"),
)
_PROGRAM = (
    r"(?<![\w.=@:-])"
    f"({'|'.join(dict.fromkeys(rule.programs for rule in _RULES))})"
    r"""(?:\.exe)?(?=\\?["']?,?\s|["'],)"""
)
_BEFORE_A_FOLDER = r"""(?x)
    (?<! [\w.-] ) (?: tar | rsync | s?cp | mkdir | install | find | ls | du ) [ ]
    (?: (?! -exec | -command ) [^|;&(`:] )* (?<! bin ) / $
"""
"""As in `tar -C /var/lib/mysql -pxf`, where `mysql` is no program."""
_PIECE_OF_A_COMMAND = r"""
    ["'],\s{0,60}+ | \\\n | \\. | (?<= \s ) (?: '[^'\n]*+' | "[^"\n]*+" ) (?!,)
  | (?! [|;&]\s | \s[|;&] ) .
"""
"""A list of strings may have a line for each."""
_ECHO = r"""(?: echo \ (?: -[ne]{1,2}\ )? | printf \ (?: ["']?%s\S{0,6} \ )? )"""
_READS_A_PASSWORD = r"""
    (?: sudo\ -S | -password-stdin | -passphrase-fd | -with-token | passwd\ --stdin )
"""
_HANDED_OVER = rf"""(?x)
    {_ECHO} (?= [^|\n]{{1,200}}+ \| [^|\n]{{0,200}} {_READS_A_PASSWORD} )
  | PASS(?:WORD_)?COMMAND=["']?echo\  | password-command[=\ ]["']?echo\  | password-stdin\ <<<\ ?
"""
_PIPED_TO_CHPASSWD = rf"(?x) {_ECHO} (?= [^|\n]{{1,200}}+ \| \ ? (?: sudo\ )? chpasswd )"
_READS_A_PIPE = rf"(?x) {_READS_A_PASSWORD} | chpasswd"
_TRACED_ECHO = r"""(?x)
    (?: echo (?: \ -[ne]{1,2} (?=\ ) )? | printf (?: \ '? %s \S{0,6} (?=\ ) )? )
    \ ? (?P<quote> \$?' (?= .* ' $ ) )? (?P<said> .* (?(quote) (?= ' $ ) ) )
"""
_TRACE = r"(?:^|: )\++(?:\S{1,80}>)? "
_WHOLE_TRACE = _TRACE + r"(?:echo|printf) (?!\S*\+ )"
_LINES_OF_A_PIPELINE = 3
_LONGEST_USER = 23
"""A longer one, and one with no password, is an API key."""


def places(text: str) -> Iterator[Stretch]:
    """Find password arguments.

    No rule reads a stretch twice, however often its program is named.
    """
    read_to = dict.fromkeys(_RULES, 0)
    for program in re.finditer(_PROGRAM, text):
        before = value_reading.line_before(text, program.start())
        if program[1] in ("mysql", "mariadb") and re.search(_BEFORE_A_FOLDER, before):
            continue
        for rule in _RULES:
            if program.start() >= read_to[rule] and re.fullmatch(rule.programs, program[1]):
                end = _end_of_the_command(text, program.end(), rule.until)
                found = [*_passwords(text, program.end(), end, rule.lead, rule.login)]
                read_to[rule] = max(end, found[-1][1] if found else 0)
                yield from found
    yield from _passwords(text, 0, len(text), _HANDED_OVER)
    if "chpasswd" in text:
        yield from _passwords(text, 0, len(text), _PIPED_TO_CHPASSWD, ":")
    if re.search(_READS_A_PIPE, text):
        yield from _piped_in_a_trace(text)


def _piped_in_a_trace(text: str) -> Iterator[Stretch]:
    """Each side of a pipe is traced on its own line, in either order. dash may mix their words."""
    lines = text.split("\n")
    starts = [*accumulate((len(line) + 1 for line in lines), initial=0)]
    reads = [bool(re.search(_READS_A_PIPE, line)) and " | " not in line for line in lines]
    for number, line in enumerate(lines):
        near = slice(max(0, number - _LINES_OF_A_PIPELINE), number + 1 + _LINES_OF_A_PIPELINE)
        is_piped = any(reads[near]) and any(re.search(_TRACE, each) for each in lines[near])
        if not (is_piped and (echo := re.search(_TRACED_ECHO, line))):
            continue
        start, end = (starts[number] + at for at in echo.span("said"))
        if not re.search(_WHOLE_TRACE, line):
            end = starts[min(near.stop, len(lines))] - 1
        elif lines[number + 1 : number + 2] == [echo["said"]]:
            continue  # What it said went to no pipe.
        if end > start:
            yield start, end


def _passwords(text: str, at: int, end: int, lead: str, login: str = "") -> Iterator[Stretch]:
    while found := re.compile(lead).search(text, at, end):
        at = found.end()
        if place := _password(text, found, login):
            yield place
            at = place[1]


def _end_of_the_command(text: str, at: int, until: str) -> int:
    """A trace has one command on a line, and dash does not quote what looks like its end."""
    is_traced = value_reading.is_traced(value_reading.line_before(text, at))
    piece = r"\\\n | ." if is_traced else _PIECE_OF_A_COMMAND
    return value_reading.end_of_a_run(f"(?! {until} ) (?: {piece} )", text, at, len(text))


def _password(text: str, lead: re.Match[str], login: str) -> Stretch | None:
    value = value_reading.read(text, *lead.span(), lead.end() + GLANCE)
    secret = value.text
    if login:
        user, is_a_login, password = secret.partition(login)
        if not is_a_login or " " in user:
            return None
        if password and (len(user) <= _LONGEST_USER or "@" in user):
            secret = password
    elif not value.is_quoted and harmless.is_no_argument(secret):
        return None
    if harmless.is_a_placeholder(secret.removesuffix(login)):
        return None
    return value.end - len(secret), value_reading.read(text, *lead.span(), len(text)).end
