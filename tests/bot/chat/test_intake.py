"""Whatever is typed or pressed, a worker gets only what the settings declare."""

import asyncio
import json
from itertools import count
from types import SimpleNamespace

from hypothesis import example, given, settings
from hypothesis import strategies as st

from actions.keeper import files
from bot.app import open_app
from bot.chat.intake import Intake
from bot.delivery.audience import Audience
from bot.settings import loading
from tests.rig.bot_api import OPERATOR, message_json, user_json

ACTION = """
    max_running = 10000
    [actions.backup]
    command = ["./backup.sh", "--to={target}", "{other}"]
    choices = { target = ["db", "uploads"] }
    env = { TARGET = "{target}" }
    overlap = true
"""
BAIT = ["", "", "", ";id", "$(id)", "{target}", "{other}", "/../x", "\0", "\n-rf", " X=1", "\u200b"]


def spelled(*words):
    plain = st.sampled_from([form for word in words for form in (word, word.upper())])
    return st.one_of(plain, plain, st.tuples(plain, st.sampled_from(BAIT) | st.text()).map("".join))


near_commands = st.tuples(
    spelled("/run", "run", "/run@vigil_bot", "more 0 run"),
    spelled("backup"),
    spelled("db", "uploads", "uploadſ"),
    st.sampled_from(BAIT),
).map(" ".join)


def test_no_chat_text_changes_an_actions_argv_environment_or_stdin(machine):
    top, table = ACTION.strip().split("\n", 1)
    machine.configure(table, top=top)
    launched, ids = [], count(1)

    async def launch(run, job):
        """Note all that a keeper would be given."""
        folder = app.folder(run).path
        orders = json.loads((folder / files.SPEC).read_text())["keeper"]
        launched.append((orders["argv"], orders["cwd"], orders["stdin"], job.environment))

    async def take(text, is_press):
        message = message_json(1, OPERATOR, None, user_json(OPERATOR))
        press = {"id": "1", "chat_instance": "1", "from": message["from"], "message": message}
        update = (
            {"callback_query": press | {"data": text}}
            if is_press
            else {"message": message | {"text": text}}
        )
        await intake.take({"update_id": next(ids)} | update, "vigil_bot")
        await asyncio.gather(*app.runner.background.tasks)

    @settings(max_examples=250)
    @given(near_commands | near_commands | st.text(), st.sampled_from([False, False, True]))
    @example("/RUN Backup DB", False)
    @example("/run backup db", True)
    def holds(text, is_press):
        seen = len(launched)
        loop.run(take(text, is_press))
        assert all(launch in declared and not is_press for launch in launched[seen:])

    opening = open_app(loading.load(machine.file))
    with asyncio.Runner() as loop:
        app = loop.run(opening.__aenter__())
        try:
            app.runner.launch = launch
            telegram = SimpleNamespace(bot_id=1, acknowledge=lambda press: asyncio.sleep(0))
            intake = Intake(app, telegram, Audience(app))
            usual = app.settings.catalogue.launch("self-test").read().environment
            declared = [
                (
                    ["./backup.sh", f"--to={target}", "{other}"],
                    str(machine.home),
                    None,
                    usual | {"TARGET": target},
                )
                for target in ("db", "uploads")
            ]
            holds()
        finally:
            loop.run(opening.__aexit__(None, None, None))
    assert len(launched) > 20
    assert machine.rows("SELECT * FROM audit WHERE outcome LIKE '%went wrong%'") == []
