"""Shows which commit has tied a run to its parent's step. A crash can come between any two."""

_COMMIT = "(SELECT value FROM marks WHERE kind = 'store' AND name = 'commits')"


def watch_steps(machine):
    machine.rows("CREATE TABLE seen (what, run, in_commit)")
    for table, column in ("runs", "number"), ("steps", "child"):
        machine.rows(
            f"CREATE TRIGGER watch_{table} AFTER INSERT ON {table}"
            f" BEGIN INSERT INTO seen VALUES ('{table}', NEW.{column}, {_COMMIT}); END"
        )


def committed_with_a_step(machine):
    """The actions of those runs, in order."""
    rows = machine.rows(
        "SELECT action FROM runs WHERE number IN (SELECT run FROM seen"
        " GROUP BY run, in_commit HAVING count(DISTINCT what) = 2) ORDER BY number"
    )
    return [action for (action,) in rows]
