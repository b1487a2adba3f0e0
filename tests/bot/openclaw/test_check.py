import json

import pytest

from tests.bot.openclaw.conftest import allowing

LINKED = "ok: The settings let main, dev and qa reach each other"


@pytest.mark.parametrize("tools", [{}, allowing(), allowing("*"), allowing("main", "D*", "qa")])
def test_a_sound_set_up_passes(claw, tools):
    claw.configure(tools=tools)
    assert claw.findings() == [LINKED]


def test_every_fault_is_named_at_once(claw):
    claw.configure(
        tools=allowing("main", "forge", "QA", "gone", enabled=False)
        | {"sessions": {"visibility": "tree"}},
        agents={"entries": {"main": {"subagents": {"allowAgents": ["dev", "小测"]}}}},
        gateway={"tools": None},
    )
    expected = [
        ("error", "enabled is false"),
        ("error", "allow lacks dev"),
        ("error", "allow lacks qa"),
        ("error", 'visibility is not "all"'),
        ("error", "'forge', which is no agent's id, but the nickname of dev"),
        ("error", "'QA', which is no agent's id, but a misspelling of qa"),
        ("warning", "'gone', which is no agent's id"),
        ("warning", "allowAgents of main has '小测', which is no agent's id, but the nickname"),
        ("warning", "main may spawn dev, but not the other way round"),
        ("warning", "sessions_send is not allowed over HTTP"),
    ]
    for found, (level, words) in zip(claw.findings(), expected, strict=True):
        assert (found.split(":")[0], words in found) == (level, True), found
    assert "→ Run: runvigil openclaw link main dev qa" in claw.run("check").stdout


def test_an_agent_kept_apart_fails_only_a_check_that_includes_it(claw):
    claw.configure(tools=allowing("main", "dev"))
    assert claw.findings()[0].startswith("error: tools.agentToAgent.allow lacks qa")
    assert claw.findings("--agents", "main, forge")[0].startswith("ok")
    assert "'nobody'. Use main, dev, qa." in claw.refusal("check", "--agents", "main,nobody")


def test_the_older_layout_and_includes_read_the_same(claw):
    claw.configure(tools=allowing("main", "Forge"))
    expected = claw.findings()
    (claw.folder / "parts").mkdir()
    (claw.folder / "parts/agents.json5").write_text(
        "{list: [{id: 'main', default: true}, {id: 'dev', name: 'Forge'}, {$include: 'qa'}]}"
    )
    (claw.folder / "parts/qa").write_text("{id: 'QA'}")
    (claw.folder / "one").write_text("{agentToAgent: {allow: ['main'], enabled: false}}")
    (claw.folder / "two").write_text("{agentToAgent: {allow: ['Forge']}}")
    claw.file.write_text(
        """\ufeff// Saved on Windows
        {agents: {$include: './parts/agents.json5'}, gateway: {tools: {allow: ['sessions_send',]}},
         tools: {$include: ['one', 'two'], agentToAgent: {enabled: true}}}""",
        newline="\r\n",
    )
    assert claw.findings() == expected


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"{\n\n token: hunter2secret }", "openclaw.json, line 3: not valid JSON5"),
        (b"", "line 1: not valid JSON5"),
        (b"[" * 5000, "not valid JSON5"),
        (b"[]", "holds no settings"),
        ("{}".encode("utf-16"), "save it as UTF-8"),
        (b" " * 1_000_001, "over the limit of 1 MB"),
        (b"{tools: {$include: 'gone.json5'}}", "include that cannot be read (cannot read gone"),
        (b"{$include: 'openclaw.json'}", "in a circle"),
        (b"{$include: 7}", "is no path"),
        (b"{tools: {agentToAgent: {allow: 'hunter2secret'}}}", "agentToAgent.allow must be a list"),
        (b"{agents: {list: [{name: 'Al'}]}}", "no usable id"),
        (b"{agents: {entries: {a: 1}}}", "agents.entries.a must be an object"),
        (b"{channels: {telegram: []}}", "channels.telegram must be an object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_its_own_message(claw, content, words):
    claw.file.write_bytes(content)
    said = claw.refusal("check")
    assert (words in said, "hunter2" in said) == (True, False), said


def test_the_file_is_found_by_flag_then_setting_then_variable(claw, machine, monkeypatch):
    monkeypatch.setenv("OPENCLAW_CONFIG_PATH", "~/variable.json")
    assert f"There is no {machine.home}/variable.json" in claw.refusal("check")
    machine.configure('[openclaw]\nfile = "setting.json"')
    assert f"There is no {machine.home}/setting.json" in claw.refusal("check")
    assert claw.findings("--file", claw.file) == [LINKED]


def test_a_shared_bot_is_found_wherever_its_token_is_and_no_secret_is_shown(claw, api):
    (claw.folder / "token").write_text(f"{api.token}\n")
    (claw.folder / ".env").write_text(f"BOT={api.token}\nTELEGRAM_BOT_TOKEN={api.token}\n")
    accounts = {
        "plain": {"botToken": api.token},
        "file": {"tokenFile": "~/.openclaw/token"},
        "variable": {"botToken": "${BOT}"},
        "reference": {"botToken": {"source": "env", "provider": "default", "id": "BOT"}},
        "off": {"botToken": api.token, "enabled": False},
        "other": {"botToken": "99:another"},
    }
    claw.configure(
        channels={"telegram": {"accounts": accounts}}, tools=allowing("*", "gateway-secret")
    )
    found = claw.findings()
    places = [each.split()[2].split("accounts.")[-1] for each in found if "bot token" in each]
    assert places == [
        *("TELEGRAM_BOT_TOKEN", "plain.botToken", "file.tokenFile"),
        *("variable.botToken", "reference.botToken"),
    ]
    assert not any(secret in str(found) for secret in (api.token, "gateway-secret"))


def test_doctor_looks_only_when_openclaw_is_configured(claw, machine, runvigil):
    def levels():
        found = json.loads(runvigil("--config", machine.file, "doctor", "--json").stdout)
        return [each["level"] for each in found["findings"] if each["check"] == "openclaw"]

    (machine.home / ".env").write_text("")
    assert levels() == []
    machine.configure("[openclaw]")
    assert levels() == ["ok"]
    claw.configure(tools=allowing("main", "dev"))
    assert levels() == ["warning"]
    claw.file.write_text("{")
    assert levels() == ["error"]
    claw.file.unlink()
    assert levels() == ["warning"]
