"""The keeper's entry point, started by path under `python -I -S`.

It waits on stdin to be handed a run, so that it can be started before there is one. It closes
stdout once the worker has started, or could not be. If it cannot claim the run, it says why on
stderr.
"""

import json
import os
import sys


def main() -> None:
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
    from actions.keeper import supervision, tree

    # A lock or a pipe that the launcher inherited must not be held for the length of the run.
    os.closerange(3, 1024)
    os.chdir("/")
    tree.adopt_orphans()
    if handed := sys.stdin.buffer.read():
        handover = json.loads(handed)
        supervision.keep(handover["folder"], handover["env"])
    os._exit(0)  # Nothing is buffered, and tidying up would compete with the run's alert.


if __name__ == "__main__":
    main()
