"""A real git repository, as an owner would have one."""

import subprocess


class Repository:
    def __init__(self, path, files=None):
        self.path = path
        path.mkdir()
        self.git("init", "-q", "-b", "main")
        for name, content in (files or {"README.md": "# Site\n", "src/app.py": "pass\n"}).items():
            self.write(name, content)
        self.commit("Start")

    def git(self, *args):
        identity = ["-c", "user.name=owner", "-c", "user.email=owner@example.com"]
        return subprocess.check_output(["git", *identity, *args], cwd=self.path, text=True).strip()

    def write(self, name, content):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(content)

    def commit(self, message):
        self.git("add", "--all")
        self.git("commit", "-q", "-m", message)

    def changed_on(self, branch):
        return self.git("diff", "--name-only", "main", branch).split()

    def as_the_owner_sees_it(self):
        return self.git("status", "--porcelain", "--branch"), self.git("rev-parse", "main")
