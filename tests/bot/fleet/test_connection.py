import asyncio
import itertools
import signal
from contextlib import closing, suppress

from actions.fleet import invitation
from bot.fleet import joining
from tests.bot.fleet.rig import needs_the_server

pytestmark = needs_the_server


async def test_a_machine_joins_though_the_server_reloads_while_it_logs_in(fleet, tmp_path):
    async def copy(reader, writer):
        with closing(writer), suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def relay(from_machine, to_machine):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", fleet.port)
        greeting = await from_server.readline()
        if next(is_spoiled):
            fleet.server().send_signal(signal.SIGHUP)
            await asyncio.sleep(0.3)
        to_machine.write(greeting)
        await asyncio.gather(copy(from_machine, to_server), copy(from_server, to_machine))

    is_spoiled = itertools.cycle([True, False])
    fleet.serve()
    async with await asyncio.start_server(relay, "127.0.0.1", 0) as between:
        port = between.sockets[0].getsockname()[1]
        invited = invitation.read(fleet.invite("web1")).model_copy(update={"port": port})
        assert (await joining.join(tmp_path, invited)).name == "web1"
