"""Takes what is of this machine, and every secret, out of a state folder that is to be kept."""

import json
import sys

from actions.base import clock
from tests.rig.installation import CHECKOUT

THROWAWAY = "throwaway-made-for-the-tests"


def scrub(machine, passwords=()):
    """Its paths become an imaginary owner's, and its boot one that is over."""
    swaps = {
        sys.executable: "/usr/bin/python3",
        str(machine.home): "/home/owner",
        str(CHECKOUT): "/opt/runvigil",
        clock.now().boot: "an earlier boot",
        **dict.fromkeys(passwords, THROWAWAY),
    }
    machine.rows("DELETE FROM marks WHERE kind = 'store'")  # Or every checkout is a restore.
    columns = machine.rows(
        "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c"
        " WHERE t.type = 'table'"
    )
    for old, new in swaps.items():
        for table, column in columns:
            change = f'SET "{column}" = replace("{column}", ?, ?) WHERE instr("{column}", ?)'
            machine.rows(f"UPDATE {table} {change}", old, new, old)
        for file in machine.state.rglob("*.json"):
            file.write_text(file.read_text().replace(old, new))
    where = "WHERE kind = 'fleet' AND name = 'certificate'"
    for (pair,) in machine.rows(f"SELECT value FROM marks {where}"):
        certificate, key = json.loads(pair)
        labelled = [certificate, f"{THROWAWAY}\n{key}"]  # PEM allows text before its block.
        machine.rows(f"UPDATE marks SET value = ? {where}", json.dumps(labelled))
    machine.rows("VACUUM")
