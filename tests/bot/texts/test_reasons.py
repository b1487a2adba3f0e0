import pytest

from bot.texts import runs
from store.cause import Cause
from store.runs import Run

CURL = "no proof: proof command curl"


@pytest.mark.parametrize(
    ("cause", "reason", "said"),
    [
        (Cause.NO_PROOF, f"{CURL} failed: exit 22", ": no proof from curl: exit 22"),
        (Cause.STEP, f"up-2 failed: {CURL} failed: exit 7", " at up-2: no proof from curl: exit 7"),
        (Cause.NO_PROOF, f"{CURL} passed its 1 s", ": no proof from curl: passed its 1 s"),
    ],
)
def test_a_headline_says_failed_and_proof_once(cause, reason, said):
    ended = {"state": "failed", "cause": cause, "failure_reason": reason}
    run = Run(1, "deploy-1", "deploy", "chat", "", 0, None, 10, 300, 5, **ended)
    assert runs.headline(run).text == f"❌ deploy-1 failed{said}"
