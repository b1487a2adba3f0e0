"""Measures runvigil beside its peers and prints Markdown: `make bench ROWS="start alert"`.

RUNS sets the number of runs for `memory`, `jobs` and `scrape`, and MACHINES the size of `fleet`.
"""

import argparse
import os
import platform
import re
import signal
import sqlite3
import sys
import time
from pathlib import Path

import psutil

from tests.bench import fleet, rows
from tests.bench.ours import Runvigil
from tests.bench.peers import PEERS
from tests.bench.table import markdown

ROWS = rows.ROWS | (fleet.ROWS if fleet.SERVER else {})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of: {', '.join(ROWS)}")
    asked = parser.parse_args().rows or list(ROWS)
    if unknown := [name for name in asked if name not in ROWS]:
        parser.error(f"no row is named {unknown[0]}: choose from {', '.join(ROWS)}")
    if sys.platform != "linux":
        parser.error("it reads memory and CPU time from /proc: run it on Linux")
    # The Bot API's threads share this interpreter, and must not keep the stopwatch waiting.
    sys.setswitchinterval(0.0001)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Leave no daemon behind.

    load, began_at = os.getloadavg()[0], time.monotonic()
    kinds = [kind for kind in (Runvigil, *PEERS) if kind.is_installed()]
    lines = []
    for name in asked:
        print(f"{time.monotonic() - began_at:4.0f} s  {name}", file=sys.stderr)
        lines += ROWS[name](kinds)

    print(markdown(lines, [kind.name for kind in kinds]), end="\n\n")
    print(f"- Versions: {', '.join(k.version() for k in kinds)}, SQLite {sqlite3.sqlite_version}.")
    print(f"- Hardware: {hardware()}.")
    print(f"- Load average at the start: {load:.2f}. It took {time.monotonic() - began_at:.0f} s.")
    if not fleet.SERVER:
        print(f"- Skipped {' and '.join(fleet.ROWS)}: they need nats-server.")
    for peer in PEERS:
        if peer not in kinds:
            print(f"- Skipped {peer.name}: it needs {' and '.join(peer.programs)} on the PATH.")


def hardware():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}"
    memory = psutil.virtual_memory().total / 2**30
    return f"{cores}, {memory:.0f} GiB, Linux {platform.release().partition('-')[0]}"


main()
