"""What the bridge prints for an orchestrator. Its notices are a cycle's: see `cycles`."""

from collections.abc import Mapping, Sequence
from typing import Any

from actions.kinds.cycle.board import Board
from actions.ledger.bridge import ESCALATE_AT


def error_counted(count: int) -> str:
    return f"error {count}" + (": escalated" if count == ESCALATE_AT else "")


def status(board: Board, agents: Sequence[Mapping[str, Any]]) -> str:
    head = f"{board.title}: {board.phase} · {len(board.named('done'))}/{len(agents)} done"
    return "\n".join([head, *(f"{a['id']} {a['state']} · {a['entry']}" for a in agents)])
