"""The shape of the settings. `loading` finds and reads them.

A feature adds its own in `bot/NAME/settings.py`, as `SETTINGS`: a subclass of `Settings` with a
field for each of the keys in its line of `actions/features.py`. Each needs a default. Validators of
the subclass see all the core's keys, and it may extend `secrets`, `tables_for_kinds` and
`obstacles_to_serving`. The feature reads its keys through `Settings.of`.
"""

import re
from collections.abc import Collection
from copy import copy
from datetime import tzinfo
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar, cast
from zoneinfo import ZoneInfo

import platformdirs
from pydantic import (
    ByteSize,
    Field,
    PlainValidator,
    PrivateAttr,
    SecretStr,
    create_model,
    field_validator,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    InitSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from actions import features, kinds
from actions.base.durations import DAY, worded
from actions.base.local_zone import local_zone
from actions.base.refusal import Refusal
from actions.base.values import Cron, Duration, Hours, LocalPath, Positive, Table, optional_table
from actions.catalogue.action import Action, Declarations, Keep
from actions.catalogue.catalogue import BUILT_IN, Catalogue
from actions.catalogue.launch import EXEC, Limits
from actions.catalogue.worktree_keys import with_a_key_named_copy
from actions.features import FEATURES
from actions.jobs import schedules
from actions.jobs.timetable import Rule
from actions.kinds.command.action import CommandAction, self_test
from actions.kinds.loading import KINDS
from bot.settings.addresses import checked_url
from bot.settings.layers import given_variables, over, with_the_files_spelling
from bot.settings.tables import TOKEN_VARIABLE, ChannelName, Notify, Telegram

ACTION_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,39}")
QuietHours = Annotated[Hours | None, NoDecode, PlainValidator(Hours.parse)]

S = TypeVar("S", bound="Settings")


class StatusPush(Table):
    cron: Cron | None = None
    every: Duration | None = None

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if (self.cron is None) == (self.every is None):
            raise ValueError("set either cron or every, or remove the table")
        return self


class Settings(BaseSettings):
    """The core's keys. What is loaded is a subclass, from `model_with`."""

    model_config = SettingsConfigDict(
        env_prefix="RUNVIGIL_",
        env_nested_delimiter="__",
        dotenv_filtering="match_prefix",
        extra="forbid",
        defer_build=True,
    )

    state_dir: LocalPath = Field(default_factory=lambda: platformdirs.user_state_path("runvigil"))
    timezone: ZoneInfo | None = None
    max_running: Positive = Limits().max_running
    transcript_limit: Annotated[ByteSize, Field(ge=1000)] = ByteSize(Limits().transcript)
    keep: Keep = 90 * DAY
    quiet_hours: QuietHours = Field(default=None, validate_default=False)
    heartbeat_url: SecretStr | None = None
    telegram: Telegram = optional_table()
    notify: dict[ChannelName, Notify] = Field(default_factory=dict)
    status_push: StatusPush | None = None
    defaults: Action = optional_table()
    actions: dict[str, Action] = Field(default_factory=dict)

    _file: Path | None = PrivateAttr(default=None)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """The file's content comes in as arguments, and gives way to variables."""
        variables = []
        for source, given in zip((env_settings, dotenv_settings), given_variables(), strict=True):
            assert isinstance(source, EnvSettingsSource)
            source.env_vars = given
            variables.append(with_the_files_spelling(source(), init_settings()))
        return *(InitSettingsSource(settings_cls, each) for each in variables), init_settings

    @field_validator("notify", mode="before")
    @classmethod
    def _channels_have_names(cls, channels: object) -> object:
        if isinstance(channels, dict) and isinstance(channels.get("url"), str):
            raise ValueError("a channel needs a name: write [notify.mail], with the url under it")
        return channels

    @field_validator("heartbeat_url")
    @classmethod
    def _is_a_url(cls, url: SecretStr | None) -> SecretStr | None:
        return url and SecretStr(checked_url(url.get_secret_value()))

    @model_validator(mode="before")
    @classmethod
    def _apply_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        defaults, actions = given.get("defaults"), given.get("actions")
        if not isinstance(actions, dict):
            return given
        whole = {name: _with_defaults(defaults, own) for name, own in actions.items()}
        return given | {"actions": whole}

    @model_validator(mode="after")
    def _actions_can_be_asked_for(self) -> Self:
        taken = {*BUILT_IN, EXEC}
        for name, action in self.actions.items():
            key, spoken = f"actions.{name[:60]}", name.lower().replace("_", "-")
            if not ACTION_NAME.fullmatch(name):
                raise ValueError(f"{key}: use up to 40 letters, digits, - or _, a letter first")
            if spoken in taken:
                raise ValueError(f"{key}: the name is built in or taken: choose another")
            self.actions[name] = _of_its_kind(name, action)
            strangers = set(action.operators or ()) - set(self.telegram.operators)
            # A front in Telegram's place may keep the list of operators itself.
            if strangers and (self.telegram.operators or not self.front):
                raise ValueError(f"{key}.operators: add {min(strangers)} to telegram.operators too")
            taken.add(spoken)
        if self.defaults.share_files:
            remedy = "set it for each action whose files may leave the machine"
            raise ValueError(f"defaults.share_files: files are sent unmasked, so {remedy}")
        if "always" in self.defaults.model_fields_set:
            raise ValueError("defaults.always reaches no pipeline: set it for each that needs it")
        CommandAction.of(self.defaults).check_exit_codes("defaults")
        self.defaults.check_offer("defaults", self.actions)
        for name, action in self.actions.items():
            action.check(name, self._declared)
        return self

    @model_validator(mode="after")
    def _no_folder_outlasts_its_record(self) -> Self:
        tables = {"defaults": self.defaults} | {f"actions.{n}": a for n, a in self.actions.items()}
        for key, action in tables.items():
            if action.keep and action.keep > self.keep:
                raise ValueError(
                    f"{key}.keep is longer than the top-level keep, which prunes every run after"
                    f" {worded(self.keep)}: shorten it, or raise that one"
                )
        return self

    def of(self, feature: type[S]) -> S:
        """These settings with a feature's keys, which have their defaults if it is not set up."""
        if isinstance(self, feature):
            return self
        extended = feature.model_construct(self.model_fields_set, **vars(self))
        extended._file = self._file
        return cast(S, extended)

    @property
    def file(self) -> Path | None:
        return self._file

    @property
    def secrets(self) -> list[str]:
        """runvigil's own secrets, which no worker gets and no log shows."""
        own = (self.telegram.token, self.heartbeat_url)
        urls = (channel.url for channel in self.notify.values())
        return [secret.get_secret_value() for secret in (*own, *urls) if secret]

    @property
    def limits(self) -> Limits:
        return Limits(self.max_running, self.transcript_limit)

    @cached_property
    def zone(self) -> tzinfo:
        return self.timezone or local_zone()

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self._declared, KINDS, self_test(self.defaults), self.file)

    @property
    def tables_for_kinds(self) -> list[object]:
        """What a feature's kinds of action look up with `Declarations.table`."""
        return []

    @property
    def _declared(self) -> Declarations:
        return Declarations(self.actions, self.defaults, self.secrets, self.tables_for_kinds)

    @cached_property
    def schedules(self) -> dict[str, Rule]:
        return schedules.rules_of(self.catalogue, self.zone)

    @property
    def timetable(self) -> dict[str, Rule]:
        """The actions' schedules and the status push."""
        if not (push := self.status_push):
            return self.schedules
        return self.schedules | {schedules.PUSH: Rule(self.zone, push.cron, push.every)}

    @property
    def front(self) -> str | None:
        """The feature that stands in Telegram's place, if any. This bot then needs no token."""
        files = ((each.name, each.front_file) for each in FEATURES.values())
        return next(
            (name for name, file in files if file and (self.state_dir / file).exists()), None
        )

    @property
    def features(self) -> list[str]:
        """The names of the features that a key, an action's kind or the state folder calls for."""
        in_use = {action.kind for action in self.actions.values()}
        called_for = {self.front, *features.called_for(self.model_fields_set, in_use)}
        return [name for name in FEATURES if name in called_for]

    @property
    def obstacles_to_serving(self) -> list[Refusal]:
        if self.front:
            return []
        obstacles = []
        if not self.telegram.token:
            remedy = f"Set {TOKEN_VARIABLE} in a .env beside the settings, or run runvigil init."
            obstacles.append(Refusal("The bot token is missing", remedy))
        if not self.telegram.operators:
            remedy = "List your numeric Telegram user id there, or run runvigil init."
            obstacles.append(Refusal("telegram.operators is empty", remedy))
        return obstacles

    def check_can_serve(self) -> None:
        if obstacles := self.obstacles_to_serving:
            raise obstacles[0]


TOP_KEYS = [*Settings.model_fields, *(key for each in FEATURES.values() for key in each.settings)]


@cache
def model_with(names: frozenset[str] = frozenset(FEATURES)) -> type[Settings]:
    """The model with the keys and the kinds of these features: by default, of all."""
    ordered = [name for name in FEATURES if name in names]
    bases = tuple(part.SETTINGS for part in features.parts("bot", "settings", ordered))
    keys: Any = _keys_of_the_kinds(names)
    return create_model(
        "Settings",
        __base__=bases[::-1] or Settings,
        defaults=(keys, optional_table()),
        actions=(dict[str, keys], Field(default_factory=dict)),
    )


def _keys_of_the_kinds(names: Collection[str]) -> type[Action]:
    """A table that takes the keys of the core's kinds and of these features', and requires none.

    One validator for all is also quicker to build than several.
    """
    left_out = {key for each in FEATURES.values() if each.name not in names for key in each.kinds}
    found: dict[str, Any] = {
        name: _optional(field)
        for key in KINDS
        if key not in left_out
        for name, field in KINDS[key].action.model_fields.items()
        if name not in Action.model_fields
    }
    with with_a_key_named_copy():
        return create_model("ActionKeys", __base__=Action, **found)


def _optional(field: Any) -> tuple[Any, Any]:
    """A field's type and default, made optional if it is required."""
    if field.is_required():
        return field.rebuild_annotation() | None, None
    return field.rebuild_annotation(), copy(field.get_default(call_default_factory=True))


def _of_its_kind(name: str, keys: Action) -> Action:
    """The action as its kind's model. Raises ValueError, with the key and the remedy."""
    if (key := kinds.named_in(vars(keys))) is None:
        raise ValueError(f'actions.{name}.command is missing: add one, such as ["./job.sh"]')
    kind = KINDS[key].action
    if foreign := sorted(keys.model_fields_set - kind.model_fields.keys()):
        raise ValueError(f"actions.{name}.{foreign[0]} does not go with {key}: remove one of them")
    return kind.of(keys)


def _with_defaults(defaults: object, own: object) -> object:
    """An action's table over those of the `[defaults]` that suit its kind."""
    if not isinstance(defaults, dict) or not isinstance(own, dict):
        return own
    kind = KINDS[kinds.named_in(own) or kinds.named_in(defaults) or "command"].action
    suits = kind.model_fields.keys() - kind.not_from_defaults
    return over({key: value for key, value in defaults.items() if key in suits}, own)
