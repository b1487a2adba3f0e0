"""runvigil with 300 jobs, and a past that is copied from one real run."""

import asyncio
import time

from actions.base.durations import DAY
from actions.problems.rules import by_its_results
from store import jobs, problems
from store.database import open_store
from tests.bench.ours import Runvigil

JOBS = 300
FAILING = 5


class ManyJobs(Runvigil):
    def _remember(self, count):
        """The jobs take turns over 30 days. One run in 17 has failed, and the very latest few."""
        for number in range(JOBS):
            self.machine.action(f"job{number}", "true")
        self.machine.run("run", "job1", "--wait")
        rows, job = self.machine.rows, f"'job' || (n % {JOBS})"
        ago = f"{30 * DAY / count} * ({count} - n)"
        # Each job's last result is the same in both histories, and so is the status.
        has_failed = f"iif(n > {count - JOBS}, n % {JOBS} < {FAILING}, n % 17 = 0)"
        self._copy_the_first_run(
            count,
            action=job,
            streak_key=job,
            run_id=f"{job} || '-' || n",
            state=f"iif({has_failed}, 'failed', 'completed')",
            failure_reason=f"iif({has_failed}, 'exit 3', NULL)",
            triggered_at=f"triggered_at - {ago} - n % 7",
            started_at=f"started_at - {ago} - n % 7",
            completed_at=f"completed_at - {ago}",
        )
        columns = {name: f"jobs.{name}" for _, name, *_ in rows("PRAGMA table_info(jobs)")}
        columns |= dict.fromkeys(("key", "name", "action"), "streak_key") | {
            "recurs": "1",
            "results": "iif(state = 'failed', 'PPF', 'PPP')",
            "failures": "state = 'failed'",
            "incident_failures": "state = 'failed'",
            "incident_since": "iif(state = 'failed', completed_at, NULL)",
            "completed": "sum(state = 'completed')",
            "failed": "sum(state = 'failed')",
            "last_result_run": "max(number)",  # SQLite takes the bare columns from that row.
            "last_run_id": "run_id",
            "last_reason": "failure_reason",
        }
        rows(
            f"INSERT OR REPLACE INTO jobs ({', '.join(columns)})"
            f" SELECT {', '.join(columns.values())} FROM runs, jobs"
            " WHERE jobs.key = 'job1' GROUP BY streak_key"
        )
        asyncio.run(self._have_told_the_failures())

    async def _have_told_the_failures(self):
        """So that no alert of the past falls into a measurement."""
        async with open_store(self.machine.state) as store, store.write() as tx:
            for job in await jobs.suspects(tx, []):
                await problems.save(tx, by_its_results(job, [], time.time()), time.time())
                await problems.assume_told(tx, job.key, time.time())
            assert len(await problems.still_open(tx)) == FAILING
