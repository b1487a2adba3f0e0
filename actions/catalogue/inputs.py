"""Reads a launch's env_file, prompt and branch, without hanging on their mount."""

import asyncio
from dataclasses import replace

from actions.base.owner_paths import on_its_own_thread
from actions.catalogue.launch import Launch

QUICK = 0.1
TIMEOUT = 20.0
"""Long enough for a sleeping disk to spin up."""

_NO_ANSWER = "its folder (cwd) or its files do not answer: check their mount"


class Inputs:
    def __init__(self) -> None:
        self._hung: dict[str, asyncio.Future[Launch]] = {}
        """The reads that hang, by action. Each holds a thread, so no second one is started."""

    async def read_if_quick(self, launch: Launch) -> Launch:
        """A launch that comes back unread is recorded as it is, and read at its launch."""
        return await self._within(QUICK, launch) or launch

    async def read(self, launch: Launch) -> Launch:
        return await self._within(TIMEOUT, launch) or replace(
            launch, reader=None, launch_error=_NO_ANSWER
        )

    async def _within(self, seconds: float, launch: Launch) -> Launch | None:
        if launch.reader is None:
            return launch
        reading = None
        try:
            async with asyncio.timeout(seconds):
                while (hung := self._hung.get(launch.name)) and not hung.done():
                    await asyncio.wait([hung])
                reading = on_its_own_thread(launch.read)
                return await asyncio.shield(reading)
        except TimeoutError:
            if reading:
                self._hung[launch.name] = reading
            return None
