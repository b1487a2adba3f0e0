"""An openclaw.json with three agents, of which main and worker are linked."""

import json


def install(machine, gateway, tables=""):
    entries = {
        agent: {"workspace": str(machine.home / agent), "identity": {"name": name}}
        for agent, name in (("main", "Chief"), ("worker", "Forge"), ("loner", "Hermit"))
    }
    for agent in entries:
        (machine.home / agent).mkdir(exist_ok=True)
        gateway.sessions.setdefault(f"agent:{agent}:main", [])
    tools = {"agentToAgent": {"allow": ["main", "worker"]}}
    file = machine.home / "openclaw.json"
    file.write_text(json.dumps({"agents": {"entries": entries}, "tools": tools}))
    machine.configure(f'{gateway.settings}file = "openclaw.json"\n{tables}')
    return file
