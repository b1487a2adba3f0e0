"""Fuzzes one parser for some seconds of CPU time, or tries it again on inputs that were kept.

A target is a module with `SEEDS`, `check(data)` and `WATCHED`, the source whose coverage guides it.
"""

import argparse
import hashlib
import inspect
import os
import shutil
import sys
import tempfile
import time
import traceback
from importlib import import_module
from pathlib import Path

import atheris

from tests.fuzz import mutation

ROOT = Path(__file__).parents[2]
FINDINGS = ROOT / ".fuzz"
TARGETS = ("commands", "buttons", "streams", "crontabs", "invitations", "packets")
SLOWEST = 1.0
"""Seconds of CPU time for one input."""


class Campaign:
    """It goes on after a finding, and keeps one input for each place that raises."""

    def __init__(self, name, target, seconds):
        self._name, self._target, self._seconds = name, target, seconds
        self._began, self._executions, self.places = time.process_time(), 0, set()

    def execute(self, data):
        began = time.process_time()
        try:
            self._target.check(data)
            assert time.process_time() - began < SLOWEST, "too slow"
        except Exception as error:
            self._keep(data, error)
        self._executions += 1
        if (spent := time.process_time() - self._began) >= self._seconds:
            counts = f"{self._executions} executions, {len(self.places)} findings"
            print(f"{self._name}: {spent:.0f} s of CPU time, {counts}", file=sys.stderr)
            leave(int(bool(self.places)))

    def _keep(self, data, error):
        frames = traceback.extract_tb(error.__traceback__)
        ours = [f for f in frames if "site-packages" not in f.filename and str(ROOT) in f.filename]
        if (place := (type(error), ours[-1].filename, ours[-1].lineno)) not in self.places:
            self.places.add(place)
            FINDINGS.mkdir(exist_ok=True)
            file = FINDINGS / f"{self._name}-{hashlib.sha256(data).hexdigest()[:8]}"
            file.write_bytes(data)
            where = "".join(traceback.format_list(ours[-3:]))
            print(f"Finding: {file}\n{where}{error!r:.400}\n", file=sys.stderr)


def functions_of(module):
    """Instrumented in place, which is much quicker than instrumenting every import."""
    own = [each for each in vars(module).values() if inspect.getmodule(each) is module]
    members = [member for each in own if inspect.isclass(each) for member in vars(each).values()]
    found = (getattr(each, "fget", each) for each in own + members)
    return [*dict.fromkeys(each for each in found if inspect.isfunction(each))]


def leave(status):
    """libFuzzer never returns, and the store's threads would keep the process."""
    shutil.rmtree(os.environ["HOME"], ignore_errors=True)
    sys.stderr.flush()
    os._exit(status)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("inputs", nargs="*", type=Path)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--seed", type=int, default=1)
    asked = parser.parse_args()

    home, path = tempfile.mkdtemp(prefix="runvigil-fuzz-"), os.environ["PATH"]
    os.environ.clear()
    os.environ.update(HOME=home, PATH=path, TZ="UTC")
    sys.stdout = open(os.devnull, "w")  # noqa: SIM115 (an agent's transcript goes there)
    target = import_module(f"tests.fuzz.{asked.target}")
    if asked.inputs:
        campaign = Campaign(asked.target, target, float("inf"))
        for file in asked.inputs:
            campaign.execute(file.read_bytes())
        leave(int(bool(campaign.places)))

    for name, module in list(sys.modules.items()):
        if name.startswith(target.WATCHED):
            for function in functions_of(module):
                atheris.instrument_func(function)
    (corpus := Path(home, "corpus")).mkdir()
    for number, seed in enumerate(target.SEEDS):
        (corpus / str(number)).write_bytes(seed)
    FINDINGS.mkdir(exist_ok=True)
    flags = f"-seed={asked.seed} -max_len=20000 -len_control=0 -timeout=60 -verbosity=0".split()
    atheris.Setup(
        [
            sys.argv[0],
            *flags,
            "-report_slow_units=300",
            f"-artifact_prefix={FINDINGS}/",
            str(corpus),
        ],
        Campaign(asked.target, target, asked.seconds).execute,
        custom_mutator=lambda *given: mutation.mutate(atheris.Mutate, *given),
    )
    atheris.Fuzz()


main()
