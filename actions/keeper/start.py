"""The keeper's entry point, started by path under `python -I -S`.

It waits on stdin to be handed a run, so that it can be started before there is one. It closes
stdout once the worker has started, or could not be. If it cannot claim the run, it says why on
stderr. Its arguments, if it has any, are descriptors for the worker's stdin and stdout.
"""

import json
import os
import sys


def main() -> None:
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
    from actions.keeper import supervision, tree

    # A lock or a pipe that the launcher inherited must not be held for the length of the run.
    piped = dict(enumerate(map(int, sys.argv[1:])))
    first = 3
    for kept in sorted(piped.values()):
        os.set_inheritable(kept, False)
        os.closerange(first, kept)
        first = kept + 1
    os.closerange(first, 1024)
    os.chdir("/")
    tree.adopt_orphans()
    if handed := sys.stdin.buffer.read():
        handover = json.loads(handed)
        supervision.keep(handover["folder"], handover["env"], piped)
    os._exit(0)  # Nothing is buffered, and tidying up would compete with the run's alert.


if __name__ == "__main__":
    main()
