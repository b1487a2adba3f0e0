import pytest

from actions.base.assertion import failing_assertion

PYTEST = """\
test_p.py .FF                                [100%]
================== FAILURES ==================
__________________ test_adds __________________
    def test_adds():
>       assert max(1,2) == 4
E       assert 2 == 4
E        +  where 2 = max(1, 2)

test_p.py:3: AssertionError
__________________ test_b __________________
E       assert 0
"""
NODE = """\
ok 1 - passes
not ok 2 - adds
  ---
  failureType: 'testCodeFailure'
  error: |-
    Expected values to be strictly equal:

    3 !== 4

  code: 'ERR_ASSERTION'
  name: 'AssertionError'
  stack: |-
    Test.run (node:internal/test_runner/test:796:25)
"""
CRASH = """\
TypeError: add is not a function
    at Object.<anonymous> (/site/test.js:1:19)
    at node:internal/main/run_main_module:28:49

Node.js v20.20.2
"""


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        (PYTEST, ["test_adds", "assert 2 == 4", "+  where 2 = max(1, 2)"]),
        (NODE, ["not ok 2 - adds", "Expected values to be strictly equal:", "3 !== 4"]),
        (CRASH, ["TypeError: add is not a function"]),
        ("1\n2\n3\n4\n5\nmake: *** [test] Error 1\n", ["2", "3", "4", "5"]),
        ("", []),
    ],
)
def test_the_first_failure_is_shown_and_no_stack(output, shown):
    assert failing_assertion(output) == shown
