"""A link to a port on loopback that can be cut, or fall silent."""

import contextlib
import socket
import threading


class Proxy:
    def __init__(self, port):
        self._target = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = set()
        self._silent = self._is_down = False
        self._replies_to_lose = 0
        self.port = self._listener.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Break every connection. New ones work."""
        _hang_up(*self._sockets.copy())

    def lose_a_reply(self):
        """Break a connection after a command has been carried out, and before that is known."""
        self._replies_to_lose += 1

    def fall_silent(self):
        """Swallow all traffic, and close nothing."""
        self._silent = True

    def go_down(self):
        """Break every connection, and every new one."""
        self._is_down = True
        self.cut()

    def heal(self):
        self._silent, self._is_down, self._replies_to_lose = False, False, 0

    def close(self):
        _hang_up(self._listener)
        self._listener.close()
        self.cut()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with contextlib.suppress(OSError), client, socket.create_connection(self._target) as server:
            self._sockets.add(client)
            replies = threading.Thread(target=self._pump, args=[server, client, True], daemon=True)
            replies.start()
            self._pump(client, server, False)
            replies.join()
        self._sockets.discard(client)

    def _pump(self, source, sink, replies):
        has_a_gap = False
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                if self._is_down:
                    break
                if replies and self._replies_to_lose > 0:
                    self._replies_to_lose -= 1
                    break
                has_a_gap |= self._silent  # TCP delivers nothing past a gap
                if not has_a_gap:
                    sink.sendall(data)
        _hang_up(source, sink)


def _hang_up(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
