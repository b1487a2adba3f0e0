"""Finds the passwords that only their program marks as such: `mysql -p…`, `curl -u me:…`.

The same option is harmless elsewhere, as in `mkdir -p`, so each is looked for only in a command
of the programs that take a password by it.
"""

import re
from collections.abc import Iterator

from actions.base import harmless_values as harmless
from actions.base import value_reading
from actions.base.quoting import Stretch
from actions.base.value_reading import GLANCE

_GAP = r"""(?: \\?["']? ,? (?> (?: \s | \\\n ){1,60} ) | \\?["'] , )"""
"""Between two arguments, in a command line or in a list of strings."""
_ARGUMENT = rf"{_GAP} [^\s,]{{1,200}}+"


class _PasswordOption:
    def __init__(self, programs: str, label: str, gap: str, login: str = "") -> None:
        """With `login`, the argument is a user's name, that character, and the password."""
        self.programs, self.login = programs, login
        self.lead = rf"""(?x) (?<= [\s"'] ) (?: {label} ) {gap}"""


def _option(programs: str, names: str, login: str = "") -> _PasswordOption:
    """Its value is apart from it, joined to it, or after `=`."""
    return _PasswordOption(programs, names, f"(?: {_GAP} | = )?", login)


def _joined(programs: str, names: str) -> _PasswordOption:
    """Given alone, it asks for the password. `docker` and `find` name these programs too."""
    return _PasswordOption(
        programs, names, r"(?! \s | \d+:\d | (?: rint0? | rintf | rune | erm | ath ) \b )"
    )


def _after(programs: str, words: str) -> _PasswordOption:
    return _PasswordOption(programs, words, _GAP)


_FIRST_OF_SSHPASS = (
    r"(?: (?<=sshpass\ ) | (?<=sshpass\ -v\ ) | (?<=sshpass.,.) | (?<=sshpass.,\ .) )"
)
"""A later `-p` is the port of `ssh`."""
_REDIS = "(?:redis|valkey|keydb)-(?:cli|benchmark)"
_RULES = (
    _joined(r"mysql\w{0,20}|mariadb[\w-]{0,20}|mariabackup|xtrabackup", "-p"),
    _after("mysqladmin|mariadb-admin", "password"),
    _option("sshpass", f"{_FIRST_OF_SSHPASS} -v?p"),
    _option("curl", r"-[sSLfkvigGIN]{0,6}[uUE] | --(?:proxy-)?(?:user|cert) (?![\w-])", ":"),
    _option("curl", r"-b | --cookie (?![\w-])", "="),
    _option("curl", "--oauth2-bearer"),
    _option("https?|xh", "-a", ":"),
    _option("lftp", "-u", ","),
    _option("smbclient|rpcclient|smbget|samba-tool", "-U | --user", "%"),
    _option(_REDIS, "-a"),
    _after(_REDIS, "auth | AUTH"),
    _option("(?:docker|podman|buildah|skopeo|nerdctl|oras|registry|az|oc|cf) login", "-p"),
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
_PIECE_OF_A_COMMAND = r"""
    ["'],\s{0,60}+ | \\\n | \\. | (?<= \s ) (?: '[^'\n]*+' | "[^"\n]*+" ) (?!,)
  | (?! [|;&]\s | \s[|;&] ) .
"""
"""A list of strings may have a line for each."""
_ECHO = r"""(?: echo \ (?: -n\ )? | printf \ (?: ["']?%s\S{0,3} \ )? )"""
_READS_STDIN = "-(?:password-stdin|passphrase-fd|with-token)"
_HANDED_OVER = rf"""(?x)
    {_ECHO} (?= [^|\n]{{1,200}}+ \| \ ? (?: sudo\ -S | [^|\n]{{0,200}} {_READS_STDIN} ) )
  | PASS(?:WORD_)?COMMAND=["']?echo\  | password-command[=\ ]["']?echo\  | password-stdin\ <<<\ ?
"""
_PIPED_TO_CHPASSWD = rf"(?x) {_ECHO} (?= [^|\n]{{1,200}}+ \| \ ? (?: sudo\ )? chpasswd )"
_LONGEST_USER = 23
"""A longer one, and one with no password, is an API key."""


def places(text: str) -> Iterator[Stretch]:
    """No rule reads a stretch twice, however often its program is named there."""
    read_to = dict.fromkeys(_RULES, 0)
    for program in re.finditer(_PROGRAM, text):
        for rule in _RULES:
            if program.start() >= read_to[rule] and re.fullmatch(rule.programs, program[1]):
                end = _end_of_the_command(text, program.end())
                found = [*_passwords(text, program.end(), end, rule.lead, rule.login)]
                read_to[rule] = max(end, found[-1][1] if found else 0)
                yield from found
    yield from _passwords(text, 0, len(text), _HANDED_OVER)
    if "chpasswd" in text:
        yield from _passwords(text, 0, len(text), _PIPED_TO_CHPASSWD, ":")


def _passwords(text: str, at: int, end: int, lead: str, login: str = "") -> Iterator[Stretch]:
    while found := re.compile(lead).search(text, at, end):
        at = found.end()
        if place := _password(text, found, login):
            yield place
            at = place[1]


def _end_of_the_command(text: str, at: int) -> int:
    """A trace has one command on a line, and dash does not quote what looks like its end."""
    is_traced = value_reading.is_traced(value_reading.line_before(text, at))
    piece = r"\\\n | ." if is_traced else _PIECE_OF_A_COMMAND
    return value_reading.end_of_a_run(piece, text, at, len(text))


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
