"""The settings as a JSON schema, for editors. It describes the file, not what is made of it.

It never refuses what the settings may hold. Whether values agree is left to loading them.
"""

from typing import Any, get_args

from pydantic.json_schema import GenerateJsonSchema

from actions.base import values
from actions.base.cron import NICKNAMES, REBOOT
from actions.base.values import HOURS
from actions.catalogue import process_keys
from actions.kinds.loading import KINDS
from bot.settings.addresses import GivenAddress
from bot.settings.model import ACTION_NAME, QuietHours, model_with

Schema = dict[str, Any]


def _in_any_case(*words: str) -> str:
    """JSON schema's patterns have no flags."""
    spelt = ("".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else c for c in w) for w in words)
    return f"(?:{'|'.join(spelt)})"


def _written(types: list[str], pattern: str, what: str, *examples: str, **limits: int) -> Schema:
    """Editors offer the examples as values."""
    said = {"description": what, "examples": list(examples)}
    return {"type": types, "pattern": rf"^\s*(?:{pattern})\s*$", **limits, **said}


def _duration(pattern: str, what: str, *examples: str) -> Schema:
    return _written(["string", "number"], pattern, what, *examples, exclusiveMinimum=0)


def _cron(*nicknames: str) -> Schema:
    pattern = rf"{_in_any_case(*nicknames)}|\S+(?:\s+\S+){{4,5}}"
    return _written(["string"], pattern, "A cron expression.", "0 2 * * *", *nicknames)


_DURATION = r"[+]?\s*[\d.](?:[\d\s.,:/]|[ymwdhsYMWDHS][A-Za-z]*(?:[^A-Za-z]|$))*"
_SIZE = _written(
    ["string", "number"],
    r"\d+(?:\.\d+)?\s*(?:[kmgtpeKMGTPE][iI]?)?[bB]?",
    "A size with its unit, or bytes as a number.",
    *("500 MB", "2 GiB"),
    minimum=1,
)
_SCHEDULE = _cron(*NICKNAMES, REBOOT)
_EXIT_CODES: Schema = {"type": "array", "items": {"type": "integer", "minimum": 0, "maximum": 255}}
_FORMS: list[tuple[Any, Schema]] = [
    (values.Duration, _duration(_DURATION, "A duration, or seconds as a number.", "90s", "1h")),
    (
        values.DurationOrNever,
        _duration(
            f"{_DURATION}|{_in_any_case('never')}",
            'A duration, seconds as a number, or "never".',
            *("15m", "1h", "never"),
        ),
    ),
    (values.Size, _SIZE),
    (values.Text, {"type": ["string", "integer"]}),
    (values.Cron, _cron(*NICKNAMES)),
    (values.Schedule, {"anyOf": [_SCHEDULE, {"type": "array", "items": _SCHEDULE, "minItems": 1}]}),
    (values.LockName, {"anyOf": [{"type": "string", "minLength": 1}, {"const": False}]}),
    (values.Retries, {"type": "integer", "minimum": 0, "maximum": 99}),
    (process_keys.MemoryLimit, _SIZE),
    (process_keys.Nice, {"type": "integer", "minimum": -20, "maximum": 19}),
    (
        process_keys.StopSignal,
        _written(
            ["string", "integer"],
            rf"\d+|{_in_any_case('SIG')}?{_in_any_case(*process_keys.STOP_SIGNALS)}",
            "A signal.",
            *process_keys.STOP_SIGNALS,
        ),
    ),
    (process_keys.ExitCodes, _EXIT_CODES | {"minItems": 1}),
    (process_keys.SkipCodes, _EXIT_CODES),
    (QuietHours, _written(["string"], HOURS.pattern, "A stretch of each day.", "23:00-07:00")),
    (
        GivenAddress,
        _written(["string", "integer"], r"(?:\S*:)?\d{1,5}", "An address.", "127.0.0.1:9464"),
    ),
]
"""How each type of value is written, where that is not the type that it is read into."""

_BY_VALIDATOR = {get_args(shape)[-1].func: form for shape, form in _FORMS}


class _AsWritten(GenerateJsonSchema):
    _numbers_are_text = False

    def _read_by_a_function(self, schema: Any) -> Schema:
        form = _BY_VALIDATOR.get(schema["function"]["function"])
        return dict(form) if form else self.generate_inner(schema["schema"])

    function_before_schema = function_after_schema = function_plain_schema = _read_by_a_function

    def model_schema(self, schema: Any) -> Schema:
        outer = self._numbers_are_text
        self._numbers_are_text = schema["cls"].model_config.get("coerce_numbers_to_str", False)
        table = super().model_schema(schema)
        self._numbers_are_text = outer
        # A variable or [defaults] may give any key, and a class's words are for those who read it.
        return {key: table[key] for key in ("type", "properties", "additionalProperties")}

    def str_schema(self, schema: Any) -> Schema:
        types = ["string", "number"] if self._numbers_are_text else "string"
        return super().str_schema(schema) | {"type": types}

    def nullable_schema(self, schema: Any) -> Schema:
        """TOML has no null."""
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> Schema:
        """Defaults depend on the kind of action, and some on the machine."""
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def of_the_settings() -> Schema:
    """In draft 7, which editors know best."""
    whole = model_with().model_json_schema(
        ref_template="#/definitions/{model}", schema_generator=_AsWritten
    )
    tables, top = whole.pop("$defs"), whole["properties"]
    top["transcript_limit"] = _SIZE
    top["actions"] |= {
        "propertyNames": {"pattern": f"^{ACTION_NAME.pattern}$"},
        "additionalProperties": {"allOf": [top["actions"]["additionalProperties"], _of_one_kind()]},
    }
    tables["StatusPush"]["oneOf"] = [{"required": [key]} for key in ("cron", "every")]
    for key in ("operators", "viewers"):  # One id needs no list.
        users = tables["Telegram"]["properties"]
        users[key] = {"anyOf": [users[key], users[key]["items"]]}
    about = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "runvigil's settings"}
    return about | whole | {"definitions": tables}


def _of_one_kind() -> Schema:
    """The first key that names a kind rules out the keys of the others."""
    rule: Schema = {}
    for key, kind in reversed([*KINDS.items()]):
        own = {"propertyNames": {"enum": list(kind.action.model_fields)}}
        rule = {"if": {"required": [key]}, "then": own, "else": rule}
    return rule
