"""Every machine of a hub's roster, in one process: `python -m tests.bench.simulated STATE PORT`.

Each has a TLS connection of its own, says the real hellos, and dials again as a real one does.
It prints the number of a machine whenever the hub welcomes it on a new connection.
"""

import asyncio
import resource
import secrets
import sys
import time
from contextlib import suppress
from pathlib import Path

from actions.fleet import subjects
from actions.fleet.membership import Membership
from actions.fleet.packets import Ack, JobReport, OfferReport, ProblemReport, RunReport, Welcome
from actions.fleet.presence import LONGEST_REDIAL
from bot.delivery.channel import ChannelError
from bot.fleet import certificate, hello, joining, link
from store import fleet
from store.database import open_store

JOBS = 20
DIALLING = asyncio.Semaphore(50)
"""Real ones have a processor each. Here a thousand handshakes at once would all time out."""


def report(number):
    """One machine in a hundred has a job that fails."""
    now = time.time()
    jobs = [
        JobReport(
            name=f"job{n}",
            action=f"job{n}",
            health="failing" if (fails := n == number % 100 == 0) else "ok",
            worst="failing" if fails else None,
            failures=fails,
            completed=700,
            failed=3,
            last_run_id=f"job{n}-{14_000 + n}",
            last_duration=12.5,
            since=now - 600 * fails if fails else None,
            next_at=now + 3000,
            last_result_at=now - 600,
            last_success_at=now - 600,
        )
        for n in range(JOBS)
    ]
    offers = [OfferReport(name=job.name) for job in jobs]
    problems = [
        ProblemReport(
            subject=job.name,
            name=job.name,
            kind="failing",
            since=job.since,
            reason="exit 3",
            run_id=job.last_run_id,
            failures=job.failures,
        )
        for job in jobs
        if job.failures
    ]
    ended = dict.fromkeys(("heartbeat_at", "completed_at"), now - 600)
    latest = RunReport(run_id=jobs[-1].last_run_id, state="completed", **ended)
    lists = {"jobs": jobs, "ended": [latest], "offers": offers, "problems": problems, "quiet": []}
    return lists | {"subjects": [problem.subject for problem in problems]}


async def be(number, own):
    async def hear(data):
        return Ack()

    process, whole, again_in, failures = secrets.token_hex(8), report(number), LONGEST_REDIAL, 0
    while True:
        line, news, closed = None, whole, asyncio.Event()
        with suppress(ChannelError):
            while True:
                if not (line and line.is_open):
                    async with DIALLING:
                        line, news = await joining.connect(own, closed.set), whole
                    closed.clear()
                    await line.listen(f"{subjects.ASK}.{process}", hear)
                said = hello.packet(process, news, time.time())
                within = link.welcome_within(again_in)
                again_in = (await line.ask(subjects.TELL, said, Welcome, within)).again_in
                if news:
                    print(number, flush=True)
                news, failures = {}, 0
                with suppress(TimeoutError):
                    await asyncio.wait_for(closed.wait(), again_in)
        if line:
            await line.close()
        failures += 1
        await asyncio.sleep(link.redial_in(failures, again_in))


async def main(state, port):
    async with open_store(Path(state)) as store:
        pinned, _ = await certificate.of_the_hub(store)
        known = await fleet.machines(store.read)
    everyone = (
        Membership(each.name, "127.0.0.1", int(port), pinned, each.password) for each in known
    )
    await asyncio.gather(*(be(number, own) for number, own in enumerate(everyone)))


if __name__ == "__main__":
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    asyncio.run(main(*sys.argv[1:]))
