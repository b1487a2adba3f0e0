"""A program that takes one turn of Claude, for which a minute of idleness lasts a second.

It needs a process of its own, since a turn ends by stopping all that its process has started.
"""

from pathlib import Path
from types import SimpleNamespace

from actions.agents.agent import claude, idleness
from actions.agents.agent.action import AgentAction
from actions.agents.agent.adapter import Call, StreamState
from actions.agents.agent.turn import StreamTurn
from actions.keeper import tree
from store.report import Report

if __name__ == "__main__":
    idleness.IDLE_AFTER = 1
    tree.adopt_orphans()
    here = Path.cwd()
    folder = SimpleNamespace(leave_answer=(here / "answer").write_text)
    context = SimpleNamespace(folder=folder, progress=Report(), report=bool)
    action = AgentAction.model_construct(agent="claude", stop_grace=1)
    turn = StreamTurn(context, action, StreamState(), bool, claude.ADAPTER)
    turn.take(Call("write", here, None, [], None, None, here), Path("/dev/null"))
