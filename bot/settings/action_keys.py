"""An action's table in the settings: the keys of every kind, until it is known which it is."""

from collections.abc import Collection
from copy import copy
from typing import Any

from pydantic import create_model

from actions import kinds
from actions.catalogue.action import Action
from actions.catalogue.worktree_keys import with_a_key_named_copy
from actions.features import FEATURES
from actions.kinds.loading import KINDS
from bot.settings.layers import over


def keys_of_the_kinds(features: Collection[str]) -> type[Action]:
    """A table that takes the keys of the core's kinds and of these features', and requires none.

    One validator for all is also quicker to build than several.
    """
    left_out = {
        key for each in FEATURES.values() if each.name not in features for key in each.kinds
    }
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


def of_its_kind(name: str, keys: Action) -> Action:
    """The action as its kind's model. Raises ValueError, with the key and the remedy."""
    if (key := kinds.named_in(vars(keys))) is None:
        raise ValueError(f'actions.{name}.command is missing: add one, such as ["./job.sh"]')
    kind = KINDS[key].action
    if foreign := sorted(keys.model_fields_set - kind.model_fields.keys()):
        raise ValueError(f"actions.{name}.{foreign[0]} does not go with {key}: remove one of them")
    return kind.of(keys)


def with_defaults(defaults: object, own: object) -> object:
    """An action's table over those of the `[defaults]` that suit its kind."""
    if not isinstance(defaults, dict) or not isinstance(own, dict):
        return own
    kind = KINDS[kinds.named_in(own) or kinds.named_in(defaults) or "command"].action
    suits = kind.model_fields.keys() - kind.not_from_defaults
    return over({key: value for key, value in defaults.items() if key in suits}, own)
