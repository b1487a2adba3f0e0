"""The git branch of a folder, read from its files: asking git would double the time to start."""

from pathlib import Path


def branch_of(folder: Path) -> str | None:
    try:
        git = next(p / ".git" for p in (folder, *folder.parents) if (p / ".git").exists())
        if git.is_file():  # A worktree or a submodule.
            git = git.parent / git.read_text().removeprefix("gitdir:").strip()
        head = (git / "HEAD").read_text(errors="replace").strip()
    except (StopIteration, OSError, ValueError):
        return None
    if not head.startswith("ref:"):
        return f"detached at {head[:8]}"
    branch = head.removeprefix("ref: refs/heads/")
    return None if branch == ".invalid" else branch  # A reftable repository keeps it elsewhere.
