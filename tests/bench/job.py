"""The jobs that every contender is given, and the pipes over which they report to the benchmark."""

import os
import select
import time

from tests.rig.machine import TIMEOUT

OUTPUT_BYTES = 500_000_000

SCRIPTS = {
    "nothing": ":",
    "hello": "echo >{report}",
    "fails": "echo >{report}; read _ <{gate}; exit 3",
    "holds": "echo >{report}; read _ <{gate}",
    "floods": f"echo >{{report}}; head -c {OUTPUT_BYTES} /dev/zero; echo >{{report}}",
    "overruns": "trap 'echo >{report}; exit' TERM; sleep 600 & wait",
    "sleeps": "echo >{report}; exec sleep 600",
    "saves": "echo $$ >{report}; read _ <{gate}; echo saved | tee -a out/site.tar.zst",
    "strays": "(setsid sh -c 'echo $0 $$ >{report}; exec sleep 600' $$ &); exec sleep 600",
}


class Jobs:
    """A folder of shell scripts. A job reports a line, and the benchmark notes when it came."""

    def __init__(self, folder):
        self.folder = folder
        self.report = folder / "report"
        (folder / "out").mkdir()
        self._reports = _pipe(self.report)
        self._gate = _pipe(folder / "gate")
        for name, script in SCRIPTS.items():
            self.add(name, script.format(report=self.report, gate=folder / "gate"))

    def add(self, name, script):
        (self.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / name).chmod(0o755)
        return self.path(name)

    def path(self, name):
        return str(self.folder / name)

    def hear(self):
        assert select.select([self._reports], [], [], TIMEOUT)[0], "a job did not report"
        return self._reports.readline()

    def heard_at(self):
        self.hear()
        return time.monotonic()

    def open_the_gate(self):
        self._gate.write(b"\n")

    def close(self):
        self._reports.close()
        self._gate.close()


def _pipe(path):
    os.mkfifo(path)
    return path.open("r+b", buffering=0)
