"""A WebSocket that a rendered page has opened through the one HTTP client."""

import contextlib

import aiohttp


class WebSocket:
    """It closes once it has received `max_size` bytes in all."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse, max_size: int) -> None:
        self._socket = socket
        self._room = max_size

    async def send(self, message: str | bytes) -> None:
        with contextlib.suppress(ConnectionError):  # `receive` says that it is closed
            if isinstance(message, str):
                await self._socket.send_str(message)
            else:
                await self._socket.send_bytes(message)

    async def receive(self) -> str | bytes | None:
        message = await self._socket.receive()
        if message.type not in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
            return None
        data: str | bytes = message.data
        self._room -= len(data)
        return data if self._room >= 0 else None

    async def close(self) -> None:
        await self._socket.close()
