import pytest
from hypothesis import given
from hypothesis import strategies as st

from actions import output
from actions.masking import MASK, fingerprints, mask, secret_values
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
    "text",
    ["task-management-overview-page", "https://example.com:8080/@site/41", "commit " + "a1" * 20],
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
