"""A real git repository, as an owner would have one."""

import os
import subprocess

from actions.base import clock


def write(path, text, ago=0):
    """Dated by the clock that the test moves, as commits are."""
    path.write_text(text)
    os.utime(path, (clock.now().at - ago,) * 2)


class Repository:
    def __init__(self, path, files=None):
        self.path = path
        self.watch = f"git:{path}"
        path.mkdir()
        self.git("init", "-q", "-b", "main")
        for name, content in (files or {"README.md": "# Site\n", "src/app.py": "pass\n"}).items():
            self.write(name, content)
        self.commit("Start")

    def git(self, *args):
        identity = ["-c", "user.name=owner", "-c", "user.email=owner@example.com"]
        env = os.environ | {"GIT_COMMITTER_DATE": f"{int(clock.now().at)} +0000"}
        command = ["git", *identity, *args]
        return subprocess.check_output(command, cwd=self.path, env=env, text=True).strip()

    def write(self, name, content):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        write(self.path / name, content)

    def commit(self, message):
        self.git("add", "--all")
        self.git("commit", "-q", "-m", message)

    def commit_file(self, name, content):
        self.write(name, content)
        self.commit(name)
        return self.git("rev-parse", "HEAD")

    def changed_on(self, branch):
        return self.git("diff", "--name-only", "main", branch).split()

    def as_the_owner_sees_it(self):
        return self.git("status", "--porcelain", "--branch"), self.git("rev-parse", "main")
