"""Has a job's inputs read, such as its env_file and its prompt, without hanging on their mount."""

import asyncio
from dataclasses import replace

from actions.base.owner_paths import on_its_own_thread
from actions.catalogue.launch import Job

QUICK = 0.1
TIMEOUT = 20.0
"""Long enough for a sleeping disk to spin up."""

_NO_ANSWER = "its folder (cwd) or its files do not answer: check their mount"


class Inputs:
    def __init__(self) -> None:
        self._hung: dict[str, asyncio.Future[Job]] = {}
        """By action. Each holds a thread, so a schedule must not start one after another."""

    async def read_if_quick(self, job: Job) -> Job:
        """A job that comes back unread is recorded as it is, and read at its launch."""
        return await self._within(QUICK, job) or job

    async def read(self, job: Job) -> Job:
        return await self._within(TIMEOUT, job) or replace(job, reader=None, obstacle=_NO_ANSWER)

    async def _within(self, seconds: float, job: Job) -> Job | None:
        if job.reader is None:
            return job
        reading = None
        try:
            async with asyncio.timeout(seconds):
                while (hung := self._hung.get(job.name)) and not hung.done():
                    await asyncio.wait([hung])
                reading = on_its_own_thread(job.read)
                return await asyncio.shield(reading)
        except TimeoutError:
            if reading:
                self._hung[job.name] = reading
            return None
