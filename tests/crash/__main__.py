"""The long crash test: `make crash-test KILLS=1000 SEED=1`. It prints the tables of its page."""

import argparse
import itertools
import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from tests.crash import turns
from tests.crash.reading import REPEAT, read_all
from tests.crash.report import listed, show
from tests.crash.storm import TIMEOUT, Storm
from tests.crash.tally import CRON_LINE, Tally
from tests.crash.troubles import NEED_A_SMALL_DISK, TROUBLES
from tests.crash.workloads import SCHEDULED
from tests.rig.bot_api import BotApi
from tests.rig.installation import CHECKOUT
from tests.rig.machine import Machine
from tests.rig.small_disk import mounting

MOST_ROUNDS_BETWEEN_INCIDENTS = 6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--patience", type=float, default=TIMEOUT, help="seconds to calm down in")
    parser.add_argument("--source", type=Path, default=CHECKOUT, help="a copy, to sabotage")
    parser.add_argument("--home", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    home, troubles = options.home, TROUBLES
    if home is None:
        home = Path(tempfile.mkdtemp(prefix="runvigil-crash-")).resolve()
        if words := mounting(home / "state", 64 + options.kills // 4, 3000 + 40 * options.kills):
            os.execvp(words[0], [*words, *sys.orig_argv, "--home", str(home)])
        print("Private mounts are not permitted here, so no disk is filled.", file=sys.stderr)
        troubles = [trouble for trouble in TROUBLES if trouble not in NEED_A_SMALL_DISK]

    began = time.monotonic()
    with BotApi() as api, closing(Machine(home, api)) as machine:
        storm = Storm(machine, options.seed, options.source)
        rage(storm, options.kills, troubles)
        storm.calm_down(options.patience)
        tally = Tally(storm)
        faults = tally.faults()

    print(f"\nKILLS={options.kills} SEED={options.seed} took {time.monotonic() - began:.0f} s.")
    show(what_happened(storm, tally), faults)
    if any(faults.values()):
        keep_the_evidence(machine)
        sys.exit(f"\nThe state folder, the chat, the logs and the workers' account are in {home}")
    shutil.rmtree(home, ignore_errors=True)


def rage(storm, kills, troubles):
    rounds = min(MOST_ROUNDS_BETWEEN_INCIDENTS, 1 + kills // 100)
    for trouble in itertools.cycle(troubles):
        storm.suffer(trouble)
        for _ in range(rounds):
            storm.round()
        print(f"\r{storm.kills.total()} of {kills} kills", end="", file=sys.stderr)
        if storm.kills.total() >= kills:
            return
        storm.recover()


def what_happened(storm, tally):
    api, runs, not_run = storm.machine.api, tally.runs, tally.not_run()
    cron_lines = sum(ticket.is_a_cron_line for ticket in storm.tickets.values())
    lost, steps = sum(run.cause == "lost" for run in runs), sum(bool(run.parent) for run in runs)
    said = Counter(claim.says for claim in read_all(tally.texts)[0])
    return {
        "Kills": listed(storm.kills),
        "Incidents": listed(Counter(incident.trouble.name for incident in storm.incidents)),
        "Bot API faults": f"{len(storm.faults):,}",
        "Commands with a ticket": f"{len(storm.tickets):,}",
        "Times of the schedule": f"{len(tally.scheduled):,} with a run, "
        f"{not_run[SCHEDULED.name]:,} with none",
        "Cron lines": f"{cron_lines:,}, of which {not_run[CRON_LINE]} could not be recorded",
        "Runs": f"{listed(Counter(run.state for run in runs))}. {lost:,} lost their keeper, "
        f"and {steps:,} were steps of pipelines",
        "Turns": f"{sum(bool(run.next_attempt) for run in runs):,} failures were retried, "
        f"and {len(turns.tidied(storm)):,} clean-ups ran",
        "Ledger entries": f"{len(tally.stalls)}, each left to stall",
        "Messages": f"{len(api.messages):,}, of which {len(api.matching(REPEAT))} were marked as "
        "possible repeats",
        "Claims in the alert chat, with edits and repeats": listed(said),
    }


def keep_the_evidence(machine):
    """The small disk goes with this process."""
    pipes = shutil.ignore_patterns(*{p.name for p in machine.state.rglob("*") if p.is_fifo()})
    shutil.copytree(machine.state, machine.home / "state-at-the-end", ignore=pipes)
    chat = (f"{n} to {sent.chat}: {sent.versions}\n" for n, sent in enumerate(machine.api.messages))
    (machine.home / "chat").write_text("".join(chat))


main()
