import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actions.agents.cycle.routing.route import route
from actions.agents.cycle.routing.rules import ModelTiers, Routing, Tier
from actions.base.refusal import Refusal

F, S, L = ("fast", "glm-5-turbo"), ("strong", "gpt-5.4-codex"), ("language", "glm-5")
ROWS = {
    ("coding", "debugging"): {"economy": (F, F, S), "balanced": (F, S, S), "quality": (S, S, S)},
    ("architecture", "security"): dict.fromkeys(("economy", "balanced", "quality"), (S, S, S)),
    ("korean-nlp", "content"): {"economy": (F, F, L), "balanced": (F, L, L), "quality": (L, L, L)},
}
CELLS = [
    (category, budget, complexity, cell)
    for categories, budgets in ROWS.items()
    for category in categories
    for budget, cells in budgets.items()
    for complexity, cell in zip((2, 7, 12), cells, strict=True)
]


def routed(text="Do it", settings=None, **given):
    return route(text, Routing(**settings or {}), {}, **given)


@pytest.mark.parametrize(("category", "budget", "complexity", "cell"), CELLS)
def test_every_cell_under_every_budget(category, budget, complexity, cell):
    chosen = routed(category=category, complexity=complexity, budget=budget)
    assert (chosen.tier, chosen.model) == cell


def test_levels_change_at_their_thresholds():
    levels = [routed(complexity=n).level for n in (0, 4, 5, 9, 10, 999)]
    assert levels == ["low", "low", "medium", "medium", "high", "high"]
    own = {"medium_from": 2, "high_from": 3}
    assert [routed("x", own, complexity=n).level for n in (1, 2, 3)] == ["low", "medium", "high"]


def test_the_korean_row_is_taken_only_over_the_ratio():
    exactly = routed("가" * 7 + " bug 123 !?")
    assert (exactly.korean_ratio, exactly.category) == (0.7, "debugging")
    assert routed("가" * 8 + " bug").category == "korean-nlp"
    assert routed("가가가가 bug", {"korean_ratio": 0.5}).category == "korean-nlp"
    assert routed("보안 취약점 점검", {"korean_ratio": 1}).category == "security"


def test_a_given_category_wins_over_the_korean_ratio():
    chosen = routed("보안 취약점 점검", category="security")
    assert (chosen.category, chosen.korean_ratio, chosen.tier) == ("security", 1, "strong")


def test_decomposed_hangul_is_read_like_composed():
    text = "login API의 버그를 고쳐 줘"
    assert routed(unicodedata.normalize("NFD", text)) == routed(text)


@pytest.mark.parametrize(
    ("text", "category", "level"),
    [
        ("Rename the --out flag", "coding", "low"),
        ("Make it blue", "coding", "low"),
        ("Show the designer's name and the secretary's", "coding", "low"),
        ("The app CRASHES on start", "debugging", "low"),
        ("Should we keep one queue or two?", "architecture", "low"),
        ("Fix the XSS in the comment form", "security", "low"),
        ("search form에 XSS가 있어", "security", "low"),
        ("payment worker 메모리누수", "debugging", "low"),
        ("Split Hangul syllables into jamo", "korean-nlp", "low"),
        ("Draft a short announcement", "content", "low"),
        (
            "Implement cursor pagination for the orders endpoint, keep the old page parameter"
            " working, and add tests for empty and last pages.",
            "coding",
            "medium",
        ),
        (
            "Design the split of our entire monolith into services. Cover data ownership,"
            " consistency, a migration without downtime, and a rollback for every stage.",
            "architecture",
            "high",
        ),
        (
            "전체 결제 시스템을 무중단으로 마이그레이션하고, 분산 트랜잭션을 설계하고, 모든 단계의"
            " 롤백 절차와 성능 테스트를 준비해 주세요.",
            "korean-nlp",
            "high",
        ),
    ],
)
def test_a_task_is_classified_by_its_words(text, category, level):
    chosen = routed(text)
    assert (chosen.category, chosen.level) == (category, level)


def test_a_replaced_row_leaves_the_others():
    own = {"table": {"security": ["fast", "language", "strong"]}}
    tiers = [routed("x", own, category="security", complexity=n).tier for n in (0, 5, 10)]
    assert tiers == ["fast", "language", "strong"]
    assert routed("x", own, category="architecture").tier == "strong"


def test_a_given_budget_wins_over_the_settings():
    assert routed("x", {"budget": "quality"}).tier == "strong"
    assert routed("x", {"budget": "quality"}, budget="balanced").tier == "fast"


def test_own_keywords_outweigh_built_in_ones_and_are_no_patterns():
    own = {"keywords": {"security": ["Vault", "c++", "a.*b"]}}
    assert routed("Refactor the vault", own).category == "security"
    assert routed("Refactor the C++ part", own).category == "security"
    assert routed("Refactor the C part, axb", own).category == "coding"


@pytest.mark.parametrize(
    ("agent", "model"), [("claude", None), ("codex", None), ("openclaw", F[1])]
)
def test_only_openclaw_is_given_a_model_that_the_owner_did_not_name(agent, model):
    models = {"fast": Tier(agent=agent), "strong": Tier(agent=agent, model="big")}
    chosen = [route("x", Routing(), models, complexity=n).model for n in (0, 5)]
    assert chosen == [model, "big"]
    assert ModelTiers(models=models).player("fast", cycle=None).model == model


@given(st.lists(st.text() | st.sampled_from(["typo", "entire", "분산", "build", "and", "a,"])))
def test_the_reasons_add_up_to_the_complexity(parts):
    chosen = routed(" ".join(["x", *parts]))
    points = [int(why.split()[1]) for why in chosen.reasons if why.startswith("complexity")]
    assert chosen.complexity == max(0, sum(points))
    assert 0 <= chosen.korean_ratio <= 1


@pytest.mark.parametrize("piece", ["7", "bug ", "\u0301\u0316"], ids=ascii)
def test_a_task_at_the_size_limit_is_routed(piece):
    assert routed(piece * (10**6 // len(piece.encode()))).korean_ratio == 0


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"text": " \n"}, "empty"),
        ({"text": "가" * 333_334}, "limit of 1 MB"),
        ({"complexity": -1}, "below zero"),
    ],
)
def test_bad_input_is_refused(given, cause):
    with pytest.raises(Refusal, match=cause):
        routed(**given)
