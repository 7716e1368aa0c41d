"""Passes connections on to another port of loopback, with a delay: PORT TARGET ROUND_TRIP"""

import asyncio
import sys

import uvloop


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter, delay: float) -> None:
    under_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()
    clock = asyncio.get_running_loop().time

    async def deliver() -> None:
        while (entry := await under_way.get())[1]:
            await asyncio.sleep(entry[0] - clock())
            sink.write(entry[1])
        sink.close()

    delivering = asyncio.create_task(deliver())
    while data := await source.read(2**20):
        under_way.put_nowait((clock() + delay, data))
    under_way.put_nowait((0, b""))
    await delivering


async def serve(port: str, target: str, round_trip: str) -> None:
    async def link(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", int(target))
        delay = float(round_trip) / 2
        await asyncio.gather(_copy(reader, far_writer, delay), _copy(far_reader, writer, delay))

    server = await asyncio.start_server(link, "127.0.0.1", int(port))
    print("ready", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
