import pytest

from actions.ledger.dispatcher import issue_in


@pytest.mark.parametrize(
    "target",
    [
        *("41", "#41", "site #41", "example/site2#41", "Issue 41", "issue-041", "GH-41"),
        *("v2 #41; rm x", "PR #7 for issue #41", "修复＃41的问题", "#41."),
        "https://example.com/team9/site/issues/41#issuecomment-7",
        "https://example.com/team9/site/pull/41/files",
    ],
)
def test_the_number_is_found(target):
    assert issue_in(target) == "41"


@pytest.mark.parametrize("target", ["site", "python 3", "#41a0ff", "#٤١", "#0", "tissue 41"])
def test_no_other_number_is_taken_for_it(target):
    assert issue_in(target) is None
