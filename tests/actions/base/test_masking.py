import json
import os
import random
import re
import shlex
import string
import subprocess
import sys
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actions.base.fingerprint import fingerprints
from actions.base.masking import MASK, mask, secret_values, showable
from actions.keeper.transcript import GAP
from actions.runs import output
from tests.rig.running import finish

FILLER = "x1Y" * 12


@pytest.mark.parametrize(
    "secret",
    [
        f"123456789:{FILLER}",
        *(prefix + FILLER for prefix in ("ghp_", "github_pat_", "glpat-", "sk-ant-", "xoxb-")),
        "AKIA" + "A1" * 8,
        f"eyJ{FILLER}.{FILLER}.{FILLER}",
        f"-----BEGIN RSA PRIVATE KEY-----\n{FILLER}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_common_token_shapes_are_masked(secret):
    assert mask(f"using {secret} now") == f"using {MASK} now"


def test_credentials_are_masked_and_their_surroundings_stay():
    assert mask("postgres://app:hun/ter2@db/site") == f"postgres://{MASK}@db/site"
    assert mask(f"Authorization: Bearer {FILLER}") == f"Authorization: Bearer {MASK}"


@pytest.mark.parametrize(
    "line",
    [
        "https://<t0ken>@example.com/site.git",
        "fatal: unable to access 'https://<t0ken>@example.com/a@b/': 403",
        "postgres://<app:p@ss@word>@db:5432/site",
        "https://<app:123/abc>@example.com",
        "https://<app:8080/abc>@example.com",
        "https://<first.last:123/abc>@example.com",
        "https://<me@example.com:a/b?c#d>@example.com/x",
        "ssh://<me:p@ss>@example.com",
        "redis://<:only-a-password>@[::1]:6379",
        f"https://<app:{'x' * 300}>@example.com",
        f"https://<{'x' * 300}>@example.com",
        "amqp://<a:1>@one,amqp://<b:2>@two",
        "http://localhost:3128/https://<a:b>@example.com",
        r'{"url":"https:\/\/<a:b>@example.com","by":"me@example.com"}',
        "https://example.com/?next=https%3A%2F%2F<a%3Ab%40c>%40example.com%2F",
        "jdbc:postgresql://db/site?user=app&password=<hunter2>&ssl=true",
        "authorization: Basic <YTpi>",
        "> AUTHORIZATION: BASIC <YWJjOmRlZg==>",
        "Proxy-Authorization:basic <YWJjOmRlZg==>",
        "{'authorization': 'token <abcdef>', 'accept': '*/*'}",
        r"curl -H Authorization:\ Bearer\ <abc.def> example.com",
        "map[Authorization:[Basic <YTpi>]]",
        "authorization: <0123456789abcdef>",
        'Authorization: Digest <username="a", response="b">',
        "X-API-KEY: <abcdefgh>",
        "private-token: <abcdefgh>",
        "set-cookie: <id=1; Secure>",
        "BEARER <abcdefghijklm>",
    ],
)
def test_a_login_is_masked_in_any_form(line):
    assert mask(re.sub("<(.*?)>", r"\1", line)) == re.sub("<.*?>", MASK, line)


def generated_secrets(count, alphabet=string.punctuation + "aB3 \té✓😀"):
    """Marked at both ends and within, so that any piece that survives is seen."""
    chance = random.Random(1)

    def some():
        return "".join(chance.choices(alphabet, k=chance.choice([0, 1, 2, 9])))

    return [f"{some()}ZQZ{some()}ZQZ{some()}".strip() for _ in range(count)]


def test_any_password_in_a_url_is_masked():
    for password in generated_secrets(2000, string.punctuation + "0123456789ab"):
        assert mask(f"at https://app:{password}@db/x now") == f"at https://{MASK}@db/x now"


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize(
    ("shell", "script"),
    [
        ("bash", 'set -x; : "$S"'),
        ("bash", 'set -x; export COPY="$S"; : "--password=$S" "a b $S c"'),
        ("bash", 'printf "%q\\n" "$S"'),
        ("bash", 'set -x; : "$(printf %q "$S")"'),
        ("bash", "declare -p S"),
        ("sh", 'set -x; : "$S"'),
        ("sh", "set | grep -a ^S="),
    ],
)
def test_a_known_secret_is_masked_as_a_shell_quotes_it(shell, script, locale):
    secrets = generated_secrets(150)
    each = f"for S; do ({script}) 2>&1; printf '\\0'; done"
    env = {"LC_ALL": locale, "PATH": os.defpath}
    printed = subprocess.check_output([shell, "-c", each, "-", *secrets], env=env)
    for secret, said in zip(secrets, printed.split(b"\0")[:-1], strict=True):
        assert b"ZQZ" in said
        assert "ZQZ" not in showable(said.decode(errors="replace"), fingerprints([secret])), secret


@pytest.mark.parametrize(
    "quoted",
    [
        quote,
        quote_plus,
        lambda secret: re.sub("%..", lambda code: code[0].lower(), quote(secret, safe="")),
        lambda secret: quote(quote(secret)),
        lambda secret: json.dumps(secret)[1:-1],
        lambda secret: json.dumps(secret, ensure_ascii=False)[1:-1].replace("/", r"\/"),
        lambda secret: json.dumps(json.dumps(secret)[1:-1])[1:-1],
        lambda secret: repr(secret.encode())[2:-1],
    ],
)
def test_a_known_secret_is_masked_as_a_url_or_json_quotes_it(quoted):
    for secret in generated_secrets(300):
        said = f"100%25 \\n {quoted(secret)} after"
        assert mask(said, fingerprints([secret])) == f"100%25 \\n {MASK} after", secret


def test_no_output_makes_masking_hang():
    """At this length a quadratic search takes minutes, and a linear one a moment."""
    script = r"""if True:
        from actions.base.masking import showable
        from actions.base.fingerprint import fingerprints
        for start in ("", "x://", "x://a:", "authorization: ", "%3A%2F%2F"):
            for piece in ("a", "a.", "1", "@", ":", "://", "://a:", "://a:b@", "://a@", "://a:80/",
                          "%3A%2F%2F", "authorization=", "cookie:", "eyJ", "-token", "\\", "\x1b]"):
                showable(start + piece * (100_000 // len(piece)) + "/@", fingerprints(["hunter22"]))
    """
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


@pytest.mark.parametrize(
    "text",
    [
        "task-management-overview-page",
        "commit " + "a1" * 20,
        "https://example.com:8080/@site/41",
        "https://example.com/@someone and me@example.com",
        "https://example.com?to=me@example.com",
        "http://localhost:3000/users/me@example.com",
        "http://[::1]:8080/users/me@example.com",
        "http://registry:4873/@scope/name",
        "http://registry:4873/left-pad@1.3.0",
        "http://app:8000/find?to=me@example.com",
        "git+https://example.com/site.git@main",
        "ssh://git@example.com:2222/site.git",
        "docker://alpine:3.19@sha256:0a1b",
        '{"url":"http://app:8000","by":"me@example.com"}',
        '{"url": "https://example.com","by":"me@example.com"}',
        "https://example.com,me@example.com",
        "authorization: required for this repository",
        "Basic authorization failed",
        "max-tokens: 4096",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


def test_secret_looking_names():
    secret = [
        "GH_TOKEN",
        "PGPASSWORD",
        "AWS_SECRET_ACCESS_KEY",
        "api_key",
        "DB_PASS",
        "SSHPASS",
        "MYSQL_PWD",
    ]
    plain = ["PWD", "OLDPWD", "SSH_AUTH_SOCK", "TOKEN_FILE", "KEYBOARD", "GIT_AUTHOR_NAME"]
    assert secret_values({name: name for name in secret + plain}) == secret


@given(st.text("abc✓", min_size=6, max_size=12), st.lists(st.text("abc✓ "), min_size=2))
def test_a_known_secret_never_survives(secret, between):
    assert secret not in mask(secret.join(between), fingerprints([secret]))


async def test_a_tail_is_readable_and_masked_without_the_workers_environment(machine, app):
    (machine.home / "job.env").write_text('DEPLOY_KEY="first-line-of-it\nsecond-line-of-it"\n')
    script = (
        r"seq 9; printf '10%%\r50%%\r\033[32m100%%\033[0m\r\n\377 bytes\n';"
        r"""printf 'pass hun\033[1mter22\n'; echo "$DEPLOY_KEY" """
    )
    machine.action("job", script, "env_file = 'job.env'\nenv.DB_PASSWORD = 'hunter22'")
    run = await finish(app, "job")
    assert output.tail(app.folder(run)) == ["100%", "� bytes", f"pass {MASK}", MASK, MASK]


async def test_the_tail_of_one_huge_line_is_its_end(machine, app):
    machine.action("job", "head -c 1000000 /dev/zero | tr '\\0' x; echo the end")
    [line] = output.tail(app.folder(await finish(app, "job")))
    assert line == "…" + "x" * 73 + "the end"


async def test_without_its_fingerprints_a_run_shows_no_output(machine, app):
    machine.action("job", "echo $API_TOKEN", "env.API_TOKEN = 'not-for-chat'")
    folder = app.folder(await finish(app, "job"))
    (folder.path / "spec.json").write_text("{")
    assert output.tail(folder) == []
    assert output.whole(folder, 1000) == b""


async def test_a_secret_in_the_artifact_is_masked(machine, app):
    keys = "env.API_TOKEN = 'not-for-chat'\nproof.output = 'url .*'"
    machine.action("job", "echo url x?t=$API_TOKEN", keys)
    assert (await finish(app, "job")).artifact == f"url x?t={MASK}"


async def test_a_worker_gets_its_variables_and_none_of_runvigils_secrets(machine, app, monkeypatch):
    monkeypatch.setenv("RUNVIGIL_TELEGRAM__TOKEN", machine.api.token)
    monkeypatch.setenv("A_COPY", f"bot{machine.api.token}")
    monkeypatch.setenv("INHERITED", "yes")
    (machine.home / "job.env").write_bytes(b"\xef\xbb\xbfFROM_FILE=${HOME}\r\nLEVEL=low\r\n")
    machine.action("job", "env", "env_file = 'job.env'\nenv.LEVEL = 'full'")
    seen = app.folder(await finish(app, "job")).transcript.read_text()
    assert machine.api.token not in seen
    assert set(seen.splitlines()) >= {
        "INHERITED=yes",
        "FROM_FILE=${HOME}",
        "LEVEL=full",
        "RUNVIGIL_RUN_ID=job-1",
        f"RUNVIGIL_CONFIG={machine.file}",
    }


async def test_a_missing_env_file_fails_the_run_and_starts_nothing(machine, app):
    machine.action("job", "touch ran", "env_file = 'job.env'")
    run = await finish(app, "job")
    assert run.failure_reason == "env_file: cannot read job.env: No such file or directory"
    assert not (machine.home / "ran").exists()


async def test_lowering_share_output_closes_the_output_of_earlier_runs(machine, app):
    machine.action("job", "echo leaked", "share_output = 'tail'")
    run = await finish(app, "job")
    assert app.shared_tail(run) == ["leaked"]
    machine.configure("[actions.job]\ncommand = ['true']")
    await finish(app, "job")
    assert app.shared_tail(run) == []


async def test_a_key_is_masked_wherever_it_falls_in_a_whole_transcript(machine, app):
    key = "echo '-----BEGIN PRIVATE KEY-----'; yes of-the-key | head -99; echo '-----END KEY-----'"
    machine.action("job", f"for n in $(seq 200); do echo before; {key}; done")
    content = output.whole(app.folder(await finish(app, "job")), 10**6)
    assert content.decode() == f"before\n{MASK}\n" * 200


async def test_a_traced_password_does_not_reach_the_tail(machine, app):
    machine.action("job", "bash -xc ': \"$DB_PASSWORD\"'", 'env.DB_PASSWORD = "it\'s-a-secret"')
    assert output.tail(app.folder(await finish(app, "job"))) == [f"+ : '{MASK}'"]


async def test_secrets_that_a_script_reads_for_itself_do_not_reach_its_tail(machine, app):
    (machine.home / "secret").write_text("from-a-file-1")
    script = 'S=$(cat secret); set -x; export RESTIC_PASSWORD="$S"; : mysqldump -p"$S"; : -p dir'
    machine.action("job", script)
    folder = app.folder(await finish(app, "job"))
    shown = [f"+ export RESTIC_PASSWORD={MASK}", f"+ : mysqldump -p{MASK}", "+ : -p dir"]
    assert output.tail(folder) == shown
    assert output.whole(folder, 1000).decode().splitlines() == shown


async def test_a_secret_is_masked_on_every_line_of_a_traced_script(machine, app):
    (machine.home / "pw").write_text("Zq8vN3kLp0")
    machine.action("job", 'set -x; DB_PASSWORD=$(cat pw); [ -n "$DB_PASSWORD" ]')
    shown = output.tail(app.folder(await finish(app, "job")))
    assert shown[-2:] == [f"+ DB_PASSWORD={MASK}", f"+ [ -n {MASK} ]"]


async def test_a_labelled_secret_is_not_stored_with_the_command(machine, app):
    machine.action("job", "PGPASSWORD='a b c' true --password hunter2")
    run = await finish(app, "job")
    assert shlex.split(run.command)[-1] == f"PGPASSWORD='{MASK}' true --password {MASK}"


async def test_a_secret_is_masked_wherever_the_reading_of_a_transcript_cuts_it(machine, app):
    machine.action("job", "true")
    folder = app.folder(await finish(app, "job"))
    said = "tool --password \\\n  hunter2\npassword: |\n  hunter2\n  hunter2\n"
    for cut in range(0, len(said), 6):
        folder.transcript.write_text(f"{said}{' ' * (65536 - len(said) + cut)}")
        assert "nter2" not in "".join(output.tail(folder))
        assert b"nter2" not in output.whole(folder, 65536)
        folder.transcript.write_text(f"{'.' * (65535 - cut)}\n{said}")
        assert b"nter2" not in output.whole(folder, 10**6)
        assert b"nter2" not in output.beginning_of(folder, folder.transcript.name, 10**6)


@pytest.mark.parametrize("filler", [0, 65500, 65515, 65525])
async def test_the_lines_that_a_transcripts_gap_has_torn_are_not_shown(machine, app, filler):
    machine.action("job", "true", "env.API_TOKEN = 'not-for-chat'")
    folder = app.folder(await finish(app, "job"))
    head, gap = b"." * filler + b"\nfirst\nnot-for-c", GAP % 5000
    folder.transcript.write_bytes(head + gap + b"WORD=hunter2\nlast\n")
    shown = ["first", gap.decode().strip(), "last"]
    assert output.tail(folder)[-3:] == shown
    assert output.whole(folder, 10**6).decode().splitlines()[-3:] == shown
