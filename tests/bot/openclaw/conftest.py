import json

import pytest

from tests.agents.openclaw import merged


@pytest.fixture(autouse=True)
def _no_real_service_manager(stand_ins):
    pass


class Claw:
    """An OpenClaw home with three linked agents, and the `openclaw` verbs in this process."""

    def __init__(self, machine, runvigil):
        self._machine, self._runvigil = machine, runvigil
        self.folder = machine.home / ".openclaw"
        self.file = self.folder / "openclaw.json"
        for agent in ("main", "dev", "qa"):
            self.workspace(agent).mkdir(parents=True)
        self.configure()

    def workspace(self, agent):
        return self.folder / f"workspace-{agent}"

    def configure(self, **overrides):
        entries = {"main": {}, "dev": {"identity": {"name": "Forge"}}, "qa": {"name": "小测"}}
        sound = {
            "agents": {"ownership": "explicit", "entries": entries},
            "gateway": {"auth": {"token": "gateway-secret"}, "tools": {"allow": ["sessions_send"]}},
        }
        self.file.write_text(json.dumps(merged(sound, overrides), indent=2, ensure_ascii=False))

    def run(self, *args):
        return self._runvigil("--config", self._machine.file, "openclaw", *args)

    def refusal(self, *args):
        done = self.run(*args)
        assert done.returncode == 2, done
        return done.stderr

    def findings(self, *args):
        done = self.run("check", "--json", *args)
        found = json.loads(done.stdout)["findings"]
        assert done.returncode == any(each["level"] == "error" for each in found)
        assert all(each["remedy"] for each in found if each["level"] != "ok")
        return [f"{each['level']}: {each['text']}" for each in found]

    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}


@pytest.fixture
def claw(machine, runvigil):
    return Claw(machine, runvigil)


def allowing(*entries, **keys):
    return {"agentToAgent": {"allow": list(entries), **keys}}
