import json
import stat
from itertools import permutations
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actions.openclaw import config as openclaw_json
from actions.openclaw.config import ALLOW, Agent, OpenClawConfig
from actions.openclaw.linking import bystanders, changes_to_link
from tests.bot.openclaw.conftest import allowing

CAPTURES = Path(__file__).with_name("captures")
IDS = ("main", "dev", "qa", "ops")


@pytest.fixture
def program(claw, stand_ins, machine):
    """An `openclaw` that answers as the real one did, and whose patch fixes the file."""

    def install(patch="cat config-patch.txt", validate="cat validate.txt"):
        claw.file.rename(machine.home / "fixed")
        claw.configure(tools=allowing("main", "Forge"), gateway={"tools": None})
        claw.file.write_text(f"// A note\n{claw.file.read_text()}")
        write = f'cat > ~/patch; env > ~/env; cp ~/fixed "$OPENCLAW_CONFIG_PATH"; {patch}'
        cases = f"patch) {write};; validate) {validate};;"
        stand_ins.write("openclaw", f"cd {CAPTURES}; case $2 in {cases} esac")
        return claw.files()

    return install


@given(
    st.booleans(),
    st.lists(st.sampled_from([*IDS, "Forge", "QA", "d*", "gone", ""]), max_size=4),
    st.sampled_from(["all", "tree"]),
    st.lists(st.sampled_from(IDS), min_size=2, unique=True),
)
def test_a_link_joins_those_named_parts_nobody_and_names_all_who_gain(on, allow, seen, named):
    def pairs(config):
        return {pair for pair in permutations(IDS, 2) if not config.why_blocked(*pair)}

    agents = tuple(Agent(id, id, Path(id), ("Forge",) * (id == "dev"), ()) for id in IDS)
    tree = {"gateway": {"tools": {"allow": ["sessions_send"]}}}
    before = OpenClawConfig(Path(), agents, on, tuple(allow), seen, tree, ())
    new = {change.key: change.new for change in changes_to_link(before, named)}
    after = OpenClawConfig(
        *(Path(), agents, new.get(openclaw_json.ENABLED, on), new.get(ALLOW, tuple(allow))),
        *(new.get(openclaw_json.VISIBILITY, seen), tree, ()),
    )
    assert pairs(after) >= pairs(before) | set(permutations(named, 2))
    gained = {agent for pair in pairs(after) - pairs(before) for agent in pair}
    assert gained - set(named) == set(bystanders(before, named))
    assert changes_to_link(after, named) == []


def test_without_write_it_only_shows(claw, stand_ins, program):
    before = program()
    shown = claw.run("link", "forge", "小测").stdout
    assert 'allow: ["main", "Forge"] → ["main", "dev", "qa"]' in shown
    assert "That links main to them too" in shown
    assert "drops comments" in shown
    assert (claw.files(), stand_ins.calls) == (before, [])


def test_an_open_set_up_is_not_narrowed_and_a_shut_one_opens_only_for_those_named(claw):
    assert "nothing to change" in claw.run("link", "main", "dev", "--write").stdout
    claw.configure(tools=allowing(enabled=False))
    assert 'allow: [] → ["main", "dev"]' in claw.run("link", "main", "dev").stdout
    assert "two agents or more" in claw.refusal("link", "dev", "Forge")


@pytest.mark.parametrize(
    ("patch", "restart"),
    [
        ("cat config-patch.txt", "No restart is due"),
        ("cat config-set-restart.txt", "A restart is due"),
        ("echo Done", "did not say whether a restart is due"),
    ],
)
def test_a_write_is_backed_up_patched_and_validated(
    claw, stand_ins, program, machine, monkeypatch, patch, restart
):
    monkeypatch.setenv("RUNVIGIL_OPENCLAW__TOKEN", "ours")
    monkeypatch.setenv("runvigil_openclaw__token", "ours")
    before = program(patch)
    done = claw.run("link", "main", "dev", "--write")
    assert (done.returncode, restart in done.stdout) == (0, True)
    assert stand_ins.calls == ["openclaw config patch --stdin", "openclaw config validate --json"]
    assert json.loads((machine.home / "patch").read_text()) == {
        "tools": allowing("main", "dev"),
        "gateway": {"tools": {"allow": ["sessions_send"]}},
    }
    assert "RUNVIGIL_" not in (machine.home / "env").read_text().upper()
    [backup] = claw.files().keys() - before.keys()
    assert (backup.read_bytes(), str(backup) in done.stdout) == (before[claw.file], True)
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"patch": "echo Bad: gateway-secret >&2; exit 1"}, "config patch` failed: Bad: •••"),
        ({"validate": "cat validate-unknown-key.txt; exit 1"}, "Unrecognized key"),
    ],
)
def test_a_change_that_openclaw_refuses_is_undone(claw, program, fault, words):
    before = program(**fault)
    assert words in claw.refusal("link", "main", "dev", "--write")
    assert claw.files() == before


def test_a_write_that_left_them_apart_is_no_success(claw, stand_ins):
    claw.configure(tools=allowing("main"))
    stand_ins.write("openclaw")
    done = claw.run("link", "main", "dev", "--write")
    assert (done.returncode, "allow lacks dev" in done.stdout) == (1, True)


def test_a_write_needs_the_program(claw, stand_ins, monkeypatch):
    claw.configure(tools=allowing("main"))
    monkeypatch.setenv("PATH", str(stand_ins.folder))
    assert "openclaw is not on the PATH" in claw.refusal("link", "main", "dev", "--write")


def test_spawn_adds_the_others_and_keeps_what_each_could_spawn(claw):
    def spawning(*entries):
        return {"subagents": {"allowAgents": [*entries]}}

    assert "subagents" not in claw.run("link", "main", "dev").stdout
    claw.configure(agents={"entries": {"main": spawning("Forge", "qa"), "qa": spawning("*")}})
    assert claw.run("link", "main", "dev", "qa", "--spawn").stdout.splitlines()[1:4] == [
        '  agents.entries.main.subagents.allowAgents: ["Forge", "qa"] → ["dev", "qa"]',
        '  agents.entries.dev.subagents.allowAgents: [] → ["dev", "main", "qa"]',
        "",
    ]
    claw.configure(agents={"defaults": spawning("qa")})
    assert '["qa"] → ["qa", "dev"]' in claw.run("link", "main", "dev", "--spawn").stdout
