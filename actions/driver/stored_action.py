"""What a proof needs of an action, read from the spec without the settings' models."""

from __future__ import annotations

from collections.abc import Mapping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class StoredProof:
    def __init__(self, keys: Mapping[str, Any]) -> None:
        self.files: list[str] = keys["files"]
        self.min_size: int | None = keys.get("min_size")
        self.output: str | None = keys["output"]
        self.command: list[str] | None = keys["command"]
        self.findings: bool | str = keys["findings"]
        self.only_paths: list[str] | None = keys["only_paths"]
        self.timeout: float = keys["timeout"]


class StoredAction:
    def __init__(self, keys: Mapping[str, Any]) -> None:
        self.cwd: str = keys["cwd"]
        self.ok_exit_codes: list[int] = keys.get("ok_exit_codes", [0])
        self.skip_exit_codes: list[int] = keys.get("skip_exit_codes", [])
        self.stop_signal: str = keys.get("stop_signal", "TERM")
        self.stop_grace: float = keys["stop_grace"]
        self.share_output: str = keys["share_output"]
        self.share_files: bool = keys.get("share_files", False)
        self.proof = StoredProof(keys["proof"])
