"""The handoff example from the docs, on a real repository with a local remote."""

import shutil
from pathlib import Path

from tests.rig.repository import Repository

EXAMPLE = Path(__file__).parents[3] / "docs/guides/handoff"
PULL_REQUEST = "https://example.com/site/pull/7"
COMMENT = "https://example.com/site/issues/41#issuecomment-9"


def install_handoff(machine):
    """`gh` is a stand-in, which keeps the body that it is given in `gh-pr` or `gh-issue`."""
    site = Repository(machine.home / "site")
    site.git("init", "-q", "--bare", "../remote.git")
    site.git("remote", "add", "origin", str(machine.home / "remote.git"))
    site.git("push", "-q", "origin", "main")
    machine.configure((EXAMPLE / "runvigil.toml").read_text().replace("~", str(machine.home)))
    shutil.copytree(EXAMPLE / "prompts", machine.home / "prompts")
    answer = f"if [ $1 = pr ]; then echo {PULL_REQUEST}; else echo '{COMMENT}'; fi"
    machine.program("gh", f"cat > {machine.home}/gh-$1; {answer}")
    return site
