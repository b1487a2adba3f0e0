"""The fleet's crash test: `make fleet-crash-test FAULTS=1000 SEED=1`. It prints two tables."""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from tests.bot.fleet.rig import Fleet
from tests.crash.reading import REPEAT
from tests.crash.report import listed, show
from tests.fleet_crash import hosts
from tests.fleet_crash.storm import SILENT_AFTER, TIMEOUT, Storm
from tests.fleet_crash.tally import LAUNCH, NOT_STARTED, TOO_OLD, UNKNOWN, Tally
from tests.rig.bot_api import BotApi
from tests.rig.installation import CHECKOUT
from tests.rig.machine import Machine


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--patience", type=float, default=TIMEOUT, help="seconds to calm down in")
    parser.add_argument("--source", type=Path, default=CHECKOUT, help="a copy, to sabotage")
    parser.add_argument("--is-isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.is_isolated:
        hosts.check()
        os.execvp(hosts.ISOLATED[0], [*hosts.ISOLATED, *sys.orig_argv, "--is-isolated"])

    def on_fault(count):
        print(f"\r{count} of {options.faults} faults", end="", file=sys.stderr)

    hosts.lay_the_network()
    began, home = time.monotonic(), Path(tempfile.mkdtemp(prefix="runvigil-fleet-")).resolve()
    (home / "hub").mkdir()
    with BotApi() as api, closing(Machine(home / "hub", api)) as hub, Fleet(hub) as fleet:
        storm = Storm(fleet, options.seed, options.source)
        storm.rage(options.faults, on_fault)
        storm.calm_down(options.patience)
        write_down(storm, home)
        tally = Tally(storm)
        faults = tally.faults()

    print(f"\nFAULTS={options.faults} SEED={options.seed} took {time.monotonic() - began:.0f} s.")
    show(what_happened(storm, tally), faults)
    if any(faults.values()):
        sys.exit(f"\nThe state folders, the logs, the workers' accounts and a diary are in {home}")
    shutil.rmtree(home, ignore_errors=True)


def what_happened(storm, tally):
    def told(words):
        return sum(any(fate == words for fate, _ in each) for each in tally.fates.values())

    long = sum(blow.ended - blow.began > SILENT_AFTER for blow in storm.blows)
    held_up = sum(tally.lateness(t) > LAUNCH and tally.was_held_up(t) for t in tally.started_at)
    said = Counter(claim.says for claim in tally.claims)
    return {
        "Faults": f"{listed(Counter(blow.fault.name for blow in storm.blows))}. "
        f"{long} outlasted `silent_after`",
        "Requests": f"{len(storm.requests):,}: {len(tally.started_at):,} ran, "
        f"{told(NOT_STARTED)} expired while they waited, and {told(TOO_OLD)} before the hub had "
        f"them. {told(UNKNOWN)} were told as unknown",
        "Runs": f"{listed(Counter(run.state for runs in tally.runs.values() for run in runs))}. "
        f"{held_up} were recorded in time and launched after it",
        "Messages": f"{len(storm.api.messages):,}, of which {len(storm.api.matching(REPEAT))} "
        "were marked as possible repeats",
        "Claims in the alert chat, with edits and repeats": listed(said),
    }


def write_down(storm, home):
    events = [(sent.at, f"to {sent.chat}: {sent.versions}") for sent in storm.api.messages]
    for ticket, asked in storm.requests.items():
        events.append((asked.sent_at, f"{ticket} for {asked.host.name}, {asked.age} s old"))
    for blow in storm.blows:
        events.append((blow.began, f"{blow.fault.name}: {blow.host.name}, to {blow.ended:.2f}"))
    for host in (storm.hub, *storm.hosts):
        events += [(at, f"{host.name} is {ahead} s ahead") for at, ahead in host.skews]
    (home / "diary").write_text("".join(f"{at:.2f} {what}\n" for at, what in sorted(events)))


main()
