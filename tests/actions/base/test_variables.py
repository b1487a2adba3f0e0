import logging

import pytest

from actions.base import variables
from actions.base.masking import MASK
from bot.service.logs import MaskingFormatter


@pytest.mark.parametrize("name", ["RUNVIGIL_STATE_DIR", "runvigil_openclaw__token", "Runvigil_X"])
def test_a_variable_is_ours_in_any_case(name):
    assert variables.is_ours(name)


@pytest.mark.parametrize("name", ["PATH", "RUNVIGILANT", "MY_RUNVIGIL_TOKEN"])
def test_a_variable_that_only_looks_like_ours_is_not(name):
    assert not variables.is_ours(name)


@pytest.mark.parametrize("token", ["local", "a", "python3.11", "Zx81-kq0PwLm3vT7"])
def test_a_token_costs_a_worker_only_the_variables_that_give_it_away(machine, token):
    kept = {
        "PATH": machine.env["PATH"] + ":/usr/local/bin:/opt/python3.11/bin",
        "USER": "local",
        "VIRTUAL_ENV": "/usr/local/python3.11",
        "DB_HOST": "localhost",
        "PRINTER": "laser.local",
    }
    given_away = {
        "RUNVIGIL_OPENCLAW__TOKEN": token,
        "A_COPY": token,
        "A_HEADER": f"Bearer {token}",
        "A_URL": f"http://127.0.0.1/?token={token}&x=1",
    }
    machine.action("job", "env")
    machine.run("run", "job", "--wait", env=machine.env | kept | given_away)
    lines = machine.transcript(machine.record("job-1")).decode().splitlines()
    seen = dict(line.split("=", 1) for line in lines)
    assert kept.items() <= seen.items()
    assert not given_away.keys() & seen.keys()


def test_a_long_secret_is_withheld_even_within_a_path(monkeypatch):
    monkeypatch.setenv("HOOK", "/botZx81-kq0PwLm3vT7/send")
    assert "HOOK" not in variables.without_secrets(["Zx81-kq0PwLm3vT7"])


def test_the_log_hides_a_common_word_only_where_it_stands_alone():
    formatter = MaskingFormatter()
    formatter.hide(["local", "p@ss/w0rd"])
    record = logging.makeLogRecord({"msg": "localhost /usr/local/bin 'local' xp%40ss%2Fw0rd"})
    assert formatter.format(record).endswith(f"localhost /usr/local/bin '{MASK}' x{MASK}")
