from pathlib import Path

from tests.actions.agents.cycle.routing.measure import table

PAGE = Path(__file__).parents[5] / "docs/reference/routing.md"


def test_the_docs_give_the_measured_figures():
    assert f"\n\n{table()}\n\n" in PAGE.read_text(encoding="utf-8")
