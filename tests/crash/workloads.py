"""What the crash test keeps running. To add a kind of work, add a row to WORKLOADS.

Every request carries a ticket, and every worker writes what it really did with that ticket to the
file `truth`. A ticket reaches the worker as five choices of one digit each.
"""

from dataclasses import dataclass

DIGITS = "abcde"
TICKET = "".join(f"{{{digit}}}" for digit in DIGITS)
CHOICES = "\n".join(f"choices.{digit} = {list('0123456789')}" for digit in DIGITS)


@dataclass(frozen=True)
class Workload:
    name: str
    body: str
    """Shell. `end N` writes down that the worker exits with status N, and then does."""
    verdict: tuple[str, str] | None
    """The state and the cause that it earns if nothing happens to its keeper. None if they vary."""
    keys: str = ""
    weight: int = 1
    is_a_pipeline: bool = False
    """Its body is then the second of two steps, and the verdict is that step's."""
    pipeline_keys: str = ""

    def script(self, ticket=TICKET):
        note = f'note() {{ echo "{ticket} $RUNVIGIL_RUN_ID $*" >> truth; }}'
        return f"{note}; end() {{ note exit $1; sleep 0.02; exit $1; }}; note start; {self.body}"


COMPLETED, EXITED = ("completed", "exit"), ("failed", "exit")
CANCELLED = ("cancelled", "cancelled")

RETRIES = 2
RETRIED = f"retries = {RETRIES}\nretry_delay = 0.2"
CLEAN_UP = "tidy"
LOCK = "lock = 'storm'"
HOLDS = "exec 9> held; flock -n 9 || note shares"
"""The kernel's lock lasts as long as anything that the worker started."""

WORKLOADS = [
    Workload("instant", "end 0", COMPLETED, weight=3),
    Workload("steady", "for n in 1 2 3 4; do echo $n; sleep 0.5; done; end 0", COMPLETED, weight=4),
    Workload("failing", "sleep 0.5; end 3", EXITED, weight=3),
    Workload("crashing", "note exit -9; kill -9 $$", EXITED),
    Workload("overdue", "sleep 600 & setsid sleep 600 & wait", ("failed", "deadline"), "timeout=2"),
    Workload("stubborn", "trap '' TERM; sleep 600", ("failed", "deadline"), "timeout=2"),
    Workload("unwanted", "setsid sleep 600 & sleep 600", CANCELLED, weight=2),
    Workload("untidy", "setsid sleep 600 & end 0", COMPLETED, "leftovers = 'stop'"),
    Workload("proven", "echo saved; sleep 0.5; end 0", COMPLETED, "proof.output = 'saved'"),
    Workload("unproven", "sleep 0.5; end 0", ("failed", "no proof"), "proof.output = 'saved'"),
    Workload("chain", "sleep 0.5; end 0", COMPLETED, weight=2, is_a_pipeline=True),
    Workload("brokenchain", "sleep 0.5; end 3", EXITED, weight=2, is_a_pipeline=True),
    Workload("locked", f"{HOLDS}; sleep 0.2; end 0", COMPLETED, LOCK, weight=2),
    Workload("hopeless", f"{HOLDS}; end 3", EXITED, f"{LOCK}\n{RETRIED}"),
    Workload("retried", "sleep 0.3; end 3", EXITED, RETRIED),
    Workload(
        "tidychain",
        f"{HOLDS}; end 3",
        EXITED,
        weight=2,
        is_a_pipeline=True,
        pipeline_keys=f"{LOCK}\nalways = ['{CLEAN_UP}']",
    ),
]
FIRST_STEP = "prelude"
CRON_LINES = [
    workload
    for workload in WORKLOADS
    if not (workload.keys or workload.is_a_pipeline or workload.verdict == CANCELLED)
]
PERIOD = 2
_EVERY_PERIOD = f"*/{PERIOD} * * * * *"
SCHEDULED = Workload(
    "tick",
    f"case $(($(date +%s) / {PERIOD} % 26)) in 0|1|2|3|13|15|17) end 3;; esac; end 0",
    None,
    f'schedule = "{_EVERY_PERIOD}"',
)
"""Its ticket is its run's id. By the clock it fails, recovers, flaps and grows steady."""
LATE_LINE, GRACE = "nightly", 3
COMES_ONCE = ["exec", "--name", LATE_LINE, "--expect", _EVERY_PERIOD, f"--grace={GRACE}", "true"]
"""A cron line that is expected again, and so is late from early in the storm."""


def configure(machine, operators):
    machine.configure(
        "[defaults]\noverlap = true\nheartbeat = 0.5\nstop_grace = 0.5", operators=operators
    )
    machine.action(FIRST_STEP, "sleep 0.3", CHOICES)
    machine.action(CLEAN_UP, f'echo "{TICKET} $RUNVIGIL_OUTCOME" >> tidied', CHOICES)
    machine.action(SCHEDULED.name, SCHEDULED.script("$RUNVIGIL_RUN_ID"), SCHEDULED.keys)
    for workload in WORKLOADS:
        name = f"{workload.name}step" if workload.is_a_pipeline else workload.name
        machine.action(name, workload.script(), f"{CHOICES}\n{workload.keys}")
        if workload.is_a_pipeline:
            with machine.file.open("a") as settings:
                settings.write(
                    f"[actions.{workload.name}]\nsteps = {[FIRST_STEP, name]}\n{CHOICES}\n"
                    f"{workload.pipeline_keys}\n"
                )
