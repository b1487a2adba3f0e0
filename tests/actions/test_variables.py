import pytest

from actions import variables


@pytest.mark.parametrize("name", ["RUNVIGIL_STATE_DIR", "runvigil_openclaw__token", "Runvigil_X"])
def test_a_variable_is_ours_in_any_case(name):
    assert variables.is_ours(name)


@pytest.mark.parametrize("name", ["PATH", "RUNVIGILANT", "MY_RUNVIGIL_TOKEN"])
def test_a_variable_that_only_looks_like_ours_is_not(name):
    assert not variables.is_ours(name)
