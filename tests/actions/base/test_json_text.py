import json

from hypothesis import given
from hypothesis import strategies as st

from actions.base import json_text

VALUES = st.recursive(
    st.none() | st.integers() | st.text('a{}[],:"\\\né', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab]", max_size=2), inner),
    max_leaves=8,
)


@given(st.lists(VALUES, max_size=3), VALUES, VALUES, st.sampled_from([None, 0, 2, "\t"]))
def test_what_is_added_is_read_back_and_its_removal_restores_the_text(items, other, new, indent):
    text = json.dumps({"list": items, "other": other}, indent=indent)
    longer = json_text.appended(text, ["list"], new)
    assert json.loads(longer) == {"list": [*items, new], "other": other}
    assert json_text.without(longer, ["list", len(items)]) == text
    assert json.loads(json_text.without(longer, ["list"])) == {"other": other}
    assert json_text.without(json_text.appended(text, [], new, "key"), ["key"]) == text
