import pytest


def test_route_follows_the_settings_and_opens_no_database(machine):
    machine.configure("""
        [routing]
        budget = "quality"
        [models.strong]
        agent = "claude"
        model = "opus"
    """)
    task = "login API의 버그\nFix the crash"
    (machine.home / "task.md").write_text(task, encoding="utf-8-sig", newline="\r\n")

    chosen = machine.json("route", task)
    assert " ".join(chosen) == "category complexity level korean_ratio tier model reasons"
    assert (chosen["category"], chosen["level"], chosen["model"]) == ("debugging", "low", "opus")
    assert machine.json("route", "--file", "task.md") == chosen

    given = ("--category", "content", "--complexity", 10, "--budget", "economy")
    assert machine.run("route", task, *given).stdout.splitlines() == [
        "glm-5 (language)",
        "  category content, as given",
        "  complexity 10, as given",
        "  level high, at complexity 10 (medium from 5, high from 10)",
        "  tier language, from the content row and the medium column (economy budget)",
    ]
    assert not machine.state.exists()


def test_route_names_no_model_for_an_agent_that_chooses_its_own(machine):
    machine.configure("[models.fast]\nagent = 'claude'")
    assert machine.run("route", "Fix a typo").stdout.startswith("claude's own default (fast)")
    assert machine.json("route", "Fix a typo")["model"] is None


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ((), "One task is needed"),
        (("x", "--file", "task.md"), "One task is needed"),
        (("",), "The task is empty"),
        (("--file", "task.md"), "cannot read task.md"),
        (("x", "--category", "poetry"), "korean-nlp"),
        (("x", "--budget", "lavish"), "'--budget': 'lavish' is not one of"),
        (("x", "--complexity", "-1"), "below zero"),
    ],
)
def test_a_wrong_call_says_why(machine, args, cause):
    done = machine.run("route", *args)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
