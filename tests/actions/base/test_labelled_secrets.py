import json
import os
import random
import re
import shlex
import shutil
import string
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote, urlencode

import pytest

from actions.base.masking import MASK, mask, showable
from tests.actions.base.labelled import ORDINARY, SECRETS, lines_of

CHOSEN = ["hunter2", "swordfish", "supersecret", "MySecretPassword", "correct-horse", "84629173"]
PIECE = "Zq7Zq"


def drawn(count):
    """As password managers and clouds make them."""
    chance = random.Random(1)
    alphabets = [string.ascii_letters + string.digits, "0123456789abcdef"]
    alphabets.append(alphabets[0] + "+/_-")
    for _ in range(count):
        yield "".join(chance.choices(chance.choice(alphabets), k=chance.randint(12, 64)))


def awkward(count, alphabet=string.punctuation + "aB3  é", seed=1):
    """Marked at both ends and within, so that any piece that survives is seen."""
    chance = random.Random(seed)

    def some():
        return "".join(chance.choices(alphabet, k=chance.choice([0, 1, 2, 9])))

    return [f"{some()}{PIECE}{some()}{PIECE}{some()}{PIECE}".strip() for _ in range(count)]


@pytest.mark.parametrize("line", lines_of(SECRETS))
def test_a_labelled_secret_is_masked_and_the_rest_of_its_line_stays(line):
    masked = line.replace("«»", MASK)
    for secret in [*CHOSEN, *drawn(40)]:
        assert mask(line.replace("«»", secret)) == masked
    assert mask(masked) == masked


@pytest.mark.parametrize("line", lines_of(ORDINARY))
def test_an_ordinary_line_stays_readable(line):
    assert mask(line) == line


def generated(count):
    """Of every alphabet that people and password managers use."""
    chance = random.Random(2)
    words = ["coffee", "cloud", "tiger", "blue", "this", "self", "config", "my", "secret", "new"]
    printable = string.ascii_letters + string.digits + string.punctuation

    def some(alphabet, least=8):
        return "".join(chance.choices(alphabet, k=chance.randint(least, 24)))

    for _ in range(count):
        chosen = chance.sample(words, chance.randint(3, 5))
        yield from (joint.join(chosen) for joint in ("", ".", "_", "-"))
        yield from (joint.join(map(str.title, chosen)) for joint in ("", "."))
        yield from (some(string.digits, 4), some(string.ascii_lowercase), some(printable))
        yield from (first + some(printable) for first in "'\"/")
        yield "/" + some(string.ascii_letters + string.digits + "+/")


ANY_SECRET = [
    "+ export RESTIC_PASSWORD=«»",
    "+ PGPASSWORD=«» psql -h db",
    "+ password=«»",
    "PASS=«»",
    "DB_PASSWORD_PROD=«»",
    "host=db password=«»",
    "host=db password=«» dbname=shop",
    "connection failed (host=db password=«»)",
    "user=me, password=«», host=db",
    "Config(user=me, password=«»)",
    "    password = «»",
    "password: «»",
    "tool --password «»",
    "rclone --s3-secret-access-key=«» ls",
    "curl -u me:«» localhost",
    "mysqldump -p«» shop",
    "rclone ls :sftp,pass=«»:backups",
    "https://example.com/a?Expires=1&Signature=«»&b=1",
]


@pytest.mark.parametrize("line", ANY_SECRET)
def test_a_secret_of_any_alphabet_is_masked(line):
    like_code = ["Summer.Rain", "my_secret_pw", "wrAMR<zYw(6Re_hT", "s3cr3t(x)", "/@;_DG:Ezs(M+X"]
    for secret in [*like_code, "D&GacbY=x", *generated(60)]:
        written = secret
        if "Signature" in line:
            written = quote(secret)
        elif ":sftp" in line and re.search("[,:]|^['\"]", secret):
            written = "'{}'".format(secret.replace("'", "''"))
        shown = mask(line.replace("«»", written))
        pieces = {written[at : at + 4] for at in range(len(written) - 3)}
        assert not [piece for piece in pieces if piece in shown and piece not in line], secret
        assert MASK in shown


@pytest.mark.parametrize("name", ["PASSWORD_STORE", "SECRET_ENV", "TOKEN_PROVIDER"])
def test_a_variable_about_a_secret_is_masked_only_if_its_value_looks_random(name):
    assert mask(f"{name}=Zq8vN3kLp0") == f"{name}={MASK}"
    assert mask(f"{name}=production") == f"{name}=production"


TRACED = [
    'export RESTIC_PASSWORD="$S"',
    'PGPASSWORD="$S" psql -h db',
    'tool --password "$S" -v',
    'tool --s3-secret-access-key="$S" -v',
    'mysqldump -p"$S" shop',
    'curl -u "me:$S" localhost',
    'env API_TOKEN="$S" true',
]
STUBS = "psql() { :; }; tool() { :; }; mysqldump() { :; }; curl() { :; }"


def traced(shell, command, secrets):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    each = f"{STUBS}; for S; do (set -x; {command}) 2>&1; printf '\\0'; done"
    env = {"LC_ALL": "C.UTF-8", "PATH": os.defpath}
    printed = subprocess.check_output([shell, "-c", each, "-", *secrets], env=env)
    return printed.decode().split("\0")[:-1]


@pytest.mark.parametrize("command", TRACED)
@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_a_secret_is_masked_as_a_trace_quotes_it(shell, command):
    for said in traced(shell, command, [*awkward(100), f"{PIECE}\n{PIECE}\n{PIECE}"]):
        assert PIECE in said
        assert PIECE not in showable(said), said


@pytest.mark.parametrize("command", TRACED)
def test_a_secret_is_masked_though_dash_traces_it_without_quotes(command):
    secrets = [*awkward(100, string.punctuation + "aB3é"), "correct horse battery staple"]
    for said in traced("dash", command, secrets):
        assert re.search(f"{PIECE}|horse", said)
        assert not re.search(f"{PIECE}|correct|horse|staple", showable(said)), said


@pytest.mark.parametrize("shell", ["bash", "dash", "zsh"])
def test_a_secret_that_one_line_labels_is_masked_on_the_others(shell):
    command = ': "$S"; DB_PASSWORD=$S; [ -z "$DB_PASSWORD" ]; printf %s "denied: x${S}x"'
    for said in traced(shell, command, awkward(100, string.punctuation + "aB3é")):
        assert said.count(PIECE) >= 12
        assert PIECE not in showable(said), said


def test_a_secret_is_masked_after_the_text_that_labels_it():
    for secret in ["hunter2", "482913", "MyDogRex", "Zq8/" * 50, *drawn(40)]:
        said = f"+ [ -z {secret} ]\nGET /{quote(secret, safe='')}"
        assert mask(said, after=f"+ DB_PASSWORD={secret}\n") == f"+ [ -z {MASK} ]\nGET /{MASK}"


@pytest.mark.parametrize("word", ["postgres", "Backup", "a1b2"])
def test_a_secret_that_could_be_a_word_is_masked_only_at_its_label(word):
    assert mask(f"PGPASSWORD={word}\nno role {word}") == f"PGPASSWORD={MASK}\nno role {word}"


@pytest.mark.parametrize("shell", ["bash", "dash", "zsh"])
@pytest.mark.parametrize(
    "pipeline",
    [
        'echo "$S" | tool login -u app --password-stdin',
        'printf "%s\\n" "$S" | cat | tool --passphrase-fd 0',
        'echo "app:$S" | tool chpasswd',
    ],
)
def test_a_secret_is_masked_on_its_way_through_a_traced_pipe(shell, pipeline):
    secrets = awkward(100, string.punctuation + "aB3é")
    for said in traced(shell, f"echo Logging in; {pipeline}", secrets):
        assert PIECE in said
        assert PIECE not in showable(said), said
        assert showable(said).count("Logging in") == 2, said


@pytest.mark.parametrize(
    "said",
    [
        "+ docker login --password-stdin\n+ echo «»\n",
        "+ + docker login --password-stdin\necho «»\n",
        "+ + dockerecho login «» -u\n me --password-stdin\n",
        "+ + docker login --password-stdinecho\n «»\n",
        "+ + echosudo chpasswd\n+ cat\n app:«»\n",
    ],
)
def test_a_piped_secret_is_masked_however_the_traces_of_both_sides_mix(said):
    assert "swordfish" not in mask(said.replace("«»", "swordfish"))


WRITERS = {
    "json": lambda secret: json.dumps({"password": secret, "user": "app"}),
    "indented json": lambda secret: json.dumps(["tool", "--password", secret, "app"], indent=2),
    "json in json": lambda secret: json.dumps(json.dumps({"api_key": secret, "user": "app"})),
    "environment": lambda secret: json.dumps([f"DB_PASSWORD={secret}", "USER=app"]),
    "dict": lambda secret: repr({"secret": secret, "user": "app"}),
    "argv": lambda secret: repr(["tool", "--password", secret, "app"]),
    "argv with =": lambda secret: repr(["tool", f"--password={secret}", "app"]),
    "argv of mysql": lambda secret: repr(["mysql", f"-p{secret}", "app"]),
    "form": lambda secret: "/login?" + urlencode({"password": secret, "user": "app"}),
    "command": lambda secret: shlex.join(["tool", "--password", secret, "app"]),
    "command with =": lambda secret: shlex.join(["env", f"DB_PASSWORD={secret}", "app"]),
    "script": lambda secret: shlex.join(["sh", "-c", f"DB_PASSWORD={shlex.quote(secret)} app -v"]),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_secret_is_masked_as_a_program_quotes_it(writer):
    for secret in awkward(300):
        said = WRITERS[writer](secret)
        assert PIECE not in mask(said), said


def test_the_systems_own_python_masks_alike():
    """Debian 12's has a fault in the possessive repeats of `re`."""
    python, is_supported = "/usr/bin/python3", "import sys; sys.exit(sys.version_info < (3, 11))"
    if not os.path.exists(python) or subprocess.run([python, "-c", is_supported]).returncode:
        pytest.skip("needs Python 3.11 or newer in /usr/bin")
    lines = [line.replace("«»", "hunter2") for line in lines_of(SECRETS) + lines_of(ORDINARY)]
    lines += [write(secret) for write in WRITERS.values() for secret in awkward(20)]
    script = """if True:
        import json, sys
        from actions.base.masking import mask
        print(json.dumps([*map(mask, json.load(sys.stdin))]))
    """
    masked = subprocess.check_output(
        [python, "-Bc", script], input=json.dumps(lines), text=True, cwd=Path(__file__).parents[3]
    )
    assert json.loads(masked) == [*map(mask, lines)]


def test_no_run_of_labels_makes_masking_hang():
    """At this length a quadratic search takes minutes, and a linear one a moment."""
    script = r"""if True:
        from actions.base.masking import mask
        for start in ("?password=", "PASSWORD='", "+ mysql ", "password: |\n "):
            for piece in ("a", "aB", " ", "\\", "'", "'\\''", "\n", "-p "):
                mask(start + piece * (200_000 // len(piece)))
        for piece in ("pass", "password=$A ", "key: |\n ", "<password>", "curl -u ", "echo a ",
                      'mysql -p"a | ', "--password -a ", "A\n-----END PRIVATE KEY-----\n"):
            mask(piece * (200_000 // len(piece)) + "|")
        for piece in ("+ echo '", "+ echo chpasswd\n", "sshpass ", "docker login ", "tar /mysql "):
            mask(piece * (200_000 // len(piece)) + "\n+ chpasswd")
        mask("".join(f"PASSWORD=alike-{number}\n" for number in range(30_000)))
    """
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


@pytest.mark.parametrize(
    ("line", "masked"),
    [
        ("RESTIC_PASSWORD=«»", "RESTIC_PASSWORD=•••"),
        ("+ export RESTIC_PASSWORD=«» LANG=C", "+ export RESTIC_PASSWORD=••• LANG=C"),
        ("+ RESTIC_PASSWORD=«» restic backup", "+ RESTIC_PASSWORD=••• restic backup"),
        ("  passphrase: «»\r\n  user: app", "  passphrase: •••\r\n  user: app"),
        ("password = «» # since May", "password = ••• # since May"),
        ("Server=db;Password=«»;Encrypt=true", "Server=db;Password=•••;Encrypt=true"),
    ],
)
def test_a_passphrase_without_quotes_is_masked_whole(line, masked):
    assert mask(line.replace("«»", "correct horse battery staple")) == masked


def test_a_private_key_is_masked_without_its_first_line():
    body = "".join(f"+{line}\n" for line in drawn(5))
    assert mask(f"@@ -9 +9 @@\n{body} -----END PRIVATE KEY-----\n") == f"@@ -9 +9 @@\n{MASK}\n"
