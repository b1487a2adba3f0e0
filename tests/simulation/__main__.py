"""python -m tests.simulation --scenarios 1000, or --seed N to replay one and shrink it."""

import argparse
import os
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.simulation.playing import play, shrunk
from tests.simulation.scenarios import draw
from tests.simulation.stage import staged

BATCH = 500
SHOWN = 30


def play_all(seeds):
    began, breaches, reached = time.process_time(), {}, Counter()
    with staged() as stage:
        for seed in seeds:
            breach, counts = play(stage, draw(seed))
            breaches |= {seed: breach} if breach else {}
            reached += counts
    return breaches, reached, time.process_time() - began


def play_many(seeds, processes):
    size = min(BATCH, -(-len(seeds) // processes))
    batches = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    breaches, reached, seconds = {}, Counter(), 0
    with ProcessPoolExecutor(processes) as pool:
        for batch, (found, counts, took) in zip(batches, pool.map(play_all, batches), strict=True):
            for seed, breach in [*found.items()][: max(0, SHOWN - len(breaches))]:
                print(f"seed {seed}: {breach.strip().splitlines()[-1][:200]}")
            breaches, reached, seconds = breaches | found, reached + counts, seconds + took
            print(f"up to seed {batch[-1]}: {len(breaches)} failed", file=sys.stderr, flush=True)
    for what, count in sorted(reached.items()):
        print(f"{count:>10,}  {what}")
    each = 1000 * seconds / len(seeds)
    print(f"{len(seeds):,} scenarios, {len(breaches):,} failed, {each:.0f} ms of CPU for each")
    if breaches:
        print(f"To replay one: python -m tests.simulation --seed {min(breaches)}")
    return bool(breaches)


def replay(seed, shrinks):
    with staged() as stage:
        scenario = draw(seed)
        if shrinks and play(stage, scenario)[0]:
            scenario = shrunk(stage, scenario)
        print(scenario, end="\n\n")
        breach, _ = play(stage, scenario, print)
    print(f"\n{breach or 'All checks hold.'}")
    return bool(breach)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--seed", type=int, nargs="+")
    parser.add_argument("--whole", action="store_true", help="do not shrink it")
    parser.add_argument("--scenarios", type=int, default=1000)
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    asked = parser.parse_args()
    if asked.seed:
        return max([replay(seed, not asked.whole) for seed in asked.seed])
    return play_many(range(asked.first, asked.first + asked.scenarios), asked.processes)


if __name__ == "__main__":
    sys.exit(main())
