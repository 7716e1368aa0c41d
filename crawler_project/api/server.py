"""The life of `crawler serve`: its socket, its Redis, and the worker of an embedded Redis."""

import contextlib
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from crawler_project.api.app import create_app
from crawler_project.api.jobs import Jobs
from crawler_project.api.limits import Limits
from crawler_project.errors import CrawlError, UsageError, printable
from crawler_project.reports.access import Access
from crawler_project.reports.http_server import HttpServer
from crawler_project.store import embedded
from crawler_project.store.server import Server
from crawler_project.supervisor.config import WorkerConfig
from crawler_project.supervisor.processes import Supervisor

TOKEN_VARIABLE = "CRAWL_API_TOKEN"
_CHECK_EVERY = 0.2


@dataclass(frozen=True)
class Settings:
    """What the operator chooses."""

    host: str
    port: int
    token: str | None = field(repr=False)
    redis: str | None = field(repr=False)
    state: Path | None
    limits: Limits


def serve(settings: Settings, say: Callable[[str], None]) -> None:
    """Serve until a KeyboardInterrupt."""
    os.environ.pop(TOKEN_VARIABLE, None)  # no child process needs it
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(contextlib.closing(_listen(settings)))
        access = Access.for_address(listener.address, settings.token)
        if not (access.loopback or settings.token):
            raise UsageError(
                f"Other machines can reach {listener.address}, so the server needs a token. "
                f"Set {TOKEN_VARIABLE}, or pass --token."
            )
        url = settings.redis or stack.enter_context(_embedded_redis(settings.state, say))
        server = stack.enter_context(contextlib.closing(Server(url)))
        jobs = Jobs(server, settings.limits, has_own_pool=not settings.redis)
        app = create_app(server, access, jobs)
        threading.Thread(target=jobs.keep_sweeping, args=[listener.closed], daemon=True).start()
        if not settings.redis:
            stack.enter_context(_own_pool(url, listener, say))
        say(f"Serving at {listener.url}")
        listener.serve_forever(app)


@contextlib.contextmanager
def _own_pool(url: str, listener: HttpServer, say: Callable[[str], None]) -> Iterator[None]:
    """Run a pool worker, and another if it is killed. If it fails, the server ends."""
    supervisor = Supervisor(WorkerConfig({"REDIS_URL": url}, embedded=True), say)

    def watch() -> None:
        try:
            while not listener.closed.wait(_CHECK_EVERY):
                supervisor.check()
                if not supervisor.has_workers:  # it was sent SIGTERM
                    supervisor.start("pool")
        finally:
            listener.close()

    supervisor.start("pool")
    with ThreadPoolExecutor(1) as thread:
        watching = thread.submit(watch)
        try:
            yield
        finally:
            listener.close()
            error = watching.exception()
            supervisor.stop()
    if error:
        raise error


def _listen(settings: Settings) -> HttpServer:
    try:
        return HttpServer(settings.host, settings.port)
    except (OSError, UnicodeError) as error:
        raise CrawlError(
            f"The server cannot listen on {printable(settings.host)} port {settings.port} "
            f"({error}). Choose another address or port."
        ) from None


@contextlib.contextmanager
def _embedded_redis(state: Path | None, say: Callable[[str], None]) -> Iterator[str]:
    if not embedded.server_program():
        raise CrawlError(
            f"Without --redis, the server needs redis-server on PATH. {embedded.HOW_TO_INSTALL}"
        )
    with contextlib.ExitStack() as stack:
        if state is None:
            say("Jobs are deleted when this server stops. To keep them, pass --state or --redis.")
            state = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="crawler-state-")))
        yield stack.enter_context(embedded.on_disk(state, say))
