"""An action's table in the settings: the keys of every kind, until it is known which it is."""

from copy import copy
from typing import TYPE_CHECKING, Any

from pydantic import create_model

from actions import kinds
from actions.catalogue.action import Action
from actions.catalogue.worktree_keys import with_a_key_named_copy
from actions.kinds.loading import load

KINDS = {key: load(key) for key in kinds.PACKAGES}


def _keys_of_kinds() -> dict[str, Any]:
    """None of them is required. One validator for all is also quicker to build than several."""
    found = {}
    for kind in KINDS.values():
        for name, field in kind.action.model_fields.items():
            if name not in Action.model_fields:
                found[name] = _optional(field)
    return found


def _optional(field: Any) -> tuple[Any, Any]:
    """Its type and its default."""
    if field.is_required():
        return field.rebuild_annotation() | None, None
    return field.rebuild_annotation(), copy(field.get_default(call_default_factory=True))


if TYPE_CHECKING:
    ActionKeys = Action
else:
    with with_a_key_named_copy():
        ActionKeys = create_model("ActionKeys", __base__=Action, **_keys_of_kinds())


def of_its_kind(name: str, keys: Action) -> Action:
    """Raises ValueError, with the key and the remedy."""
    if (key := kinds.named_in(vars(keys))) is None:
        raise ValueError(f'actions.{name}.command is missing: add one, such as ["./job.sh"]')
    kind = KINDS[key].action
    if foreign := sorted(keys.model_fields_set - kind.model_fields.keys()):
        raise ValueError(f"actions.{name}.{foreign[0]} does not go with {key}: remove one of them")
    return kind.of(keys)


def suited(defaults: object, own: object) -> object:
    """Leave out the defaults that are meant for another kind of action."""
    if not isinstance(defaults, dict) or not isinstance(own, dict):
        return defaults
    kind = KINDS[kinds.named_in(own) or kinds.named_in(defaults) or "command"].action
    unsuited = (ActionKeys.model_fields.keys() - kind.model_fields.keys()) | kind.not_from_defaults
    return {key: value for key, value in defaults.items() if key not in unsuited}
