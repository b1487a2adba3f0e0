"""The long crash test: `make crash-test KILLS=1000 SEED=1`."""

import argparse
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from tests.crash.storm import TIMEOUT, Storm
from tests.crash.tally import Tally
from tests.rig.bot_api import BotApi
from tests.rig.machine import Machine


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--patience", type=float, default=TIMEOUT, help="seconds to calm down in")
    options = parser.parse_args()
    home, began = Path(tempfile.mkdtemp(prefix="runvigil-crash-")).resolve(), time.monotonic()
    with BotApi() as api, closing(Machine(home, api)) as machine:
        storm = Storm(machine, options.seed)
        while storm.kills.total() < options.kills:
            storm.round()
            print(f"\r{storm.kills.total()} of {options.kills} kills", end="", file=sys.stderr)
        storm.calm_down(options.patience)
        tally = Tally(storm)
        faults = tally.faults()

    repeats = api.matching("possible repeat")
    print(f"\nseed {options.seed}, {time.monotonic() - began:.0f} s")
    print("kills:", listed(storm.kills))
    print("runs:", listed(Counter(f"{run.state} ({run.cause})" for run in tally.runs)))
    print(
        f"{sum(bool(run.parent) for run in tally.runs)} steps, {len(tally.stalls)} ledger entries"
    )
    print(f"{len(storm.tickets)} commands, {storm.faults} Bot API faults,", end=" ")
    print(f"{len(api.messages)} messages, {len(repeats)} marked as possible repeats\n")
    for name, cases in faults.items():
        print(f"{name:24}{len(cases):4}", *cases[:5], sep="\n    ")
    if any(faults.values()):
        sys.exit(f"\nThe state folder, the logs and the workers' own account are in {home}")
    shutil.rmtree(home)


def listed(counts):
    return f"{counts.total()}: " + ", ".join(f"{n} {name}" for name, n in counts.most_common())


main()
