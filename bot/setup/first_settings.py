"""The settings file and the `.env` that `init` writes, and what it keeps of those it finds."""

import os
import shutil
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import dotenv
import tomlkit

from actions.base import atomic, owner_files
from actions.base.refusal import Refusal
from bot.settings import lenient
from bot.settings.model import Settings
from bot.settings.tables import TOKEN_VARIABLE, Telegram
from store.runs import Sharing

USUAL_API_URL: str = Telegram.model_fields["api_url"].default
SETTINGS = """\
# runvigil's settings. A running service takes in your changes when you save.
# /self_test, /failure_test, /status and /check work with this file as it is.
# After a change, `runvigil doctor` says whether all is well.
# Every other setting is in the manual, in docs/reference/settings.md.
{state_dir}
[telegram]
# The token is in the .env beside this file. Only these Telegram users are heard,
# and alerts go to the first of them.
operators = {operators}
{api_url}
# A status message every day at 09:00, so that you know the bot is alive.
[status_push]
cron = "0 9 * * *"

# For every action, unless it says otherwise.
[defaults]
timeout = "15m"  # a run that takes longer is stopped, and you are told
share_output = "{sharing}"  # output in Telegram: "none", "tail" (last 5 lines) or "file" (all)

# Only actions listed here can be started from Telegram. To try this one,
# remove the # from its lines and send the bot: /run disk
# [actions.disk]
# description = "Show free disk space"
# command = ["df", "-h", "."]  # no shell; paths start at this file's folder
# share_output = "tail"  # its last lines come with the result
# schedule = "0 2 * * *"  # optional: also run it every night at 02:00
"""


class SettingsFolder:
    """The settings file and its `.env`. Read leniently, since `init` replaces broken ones."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.dotenv = file.with_name(".env")
        if file.is_dir():
            raise Refusal(f"{file} is a folder", "Name a file, such as runvigil.toml.")
        try:
            self.variables = owner_files.read_variables(self.dotenv) if self.dotenv.exists() else {}
        except owner_files.UnreadableFile as error:
            raise Refusal(f"In {file.parent}: {error}", "Then run init again.") from None
        self._named_state_dir = lenient.state_dir_named_in(file)

    @property
    def saved_token(self) -> str | None:
        return self.variables.get(TOKEN_VARIABLE) or None

    def variable(self, name: str) -> str | None:
        return os.environ.get(name) or self.variables.get(name)

    @property
    def state_dir(self) -> Path:
        """The same before and after `write`, so that no history is left behind."""
        if named := self.variable("RUNVIGIL_STATE_DIR") or self._named_state_dir:
            return self.file.parent / os.path.expanduser(named)
        return Settings.model_construct().state_dir

    def make(self) -> None:
        self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.access(self.file.parent, os.W_OK):
            remedy = "Fix its owner or mode, or choose another place with --config."
            raise Refusal(f"{self.file.parent} cannot be written", remedy)

    def write(
        self, token: str, operators: Sequence[int], sharing: Sharing, api_url: str
    ) -> Path | None:
        """Return where the old settings were kept, if there were any."""
        self.dotenv.touch(0o600)
        self.dotenv.chmod(0o600)
        if token != self.saved_token:
            dotenv.set_key(self.dotenv.resolve(), TOKEN_VARIABLE, token, "never")
        kept = self._keep_a_copy() if self.file.exists() else None
        text = SETTINGS.format(
            state_dir=_key("state_dir", self._named_state_dir or self._usual_state_dir()),
            operators=list(operators),
            api_url=_key("api_url", None if api_url == USUAL_API_URL else api_url),
            sharing=sharing,
        )
        atomic.write(self.file.resolve(), text.encode())
        return kept

    def _usual_state_dir(self) -> str:
        """The default is written into the file, since cron lacks the shell's XDG_STATE_HOME."""
        return str(self.state_dir).replace(f"{Path.home()}/", "~/", 1)

    def _keep_a_copy(self) -> Path:
        names = (self.file.with_name(f"{self.file.name}.old{n or ''}") for n in count())
        return Path(shutil.copy2(self.file, next(name for name in names if not name.exists())))


def _key(name: str, value: str | None) -> str:
    return tomlkit.dumps({name: value}) if value else ""
