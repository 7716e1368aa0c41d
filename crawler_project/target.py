"""Where a crawl is, as the user named it, and how to reach it."""

import contextlib
import os
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crawler_project.errors import CrawlError, printable
from crawler_project.frontier import registry
from crawler_project.frontier.crawl import Crawl
from crawler_project.state_folders import with_folders
from crawler_project.store import embedded
from crawler_project.store.server import DEFAULT_URL, Server, Unavailable


def no_redis(error: Unavailable) -> CrawlError:
    """Return the error for a Redis that does not answer a command's first call."""
    return CrawlError(f"{error} Start it, or name another with --redis or REDIS_URL.")


@dataclass(frozen=True)
class Target:
    redis: str | None
    name: str
    state: Path | None

    def flags(self) -> str:
        """Return the flags that name this target again, without any password."""
        words: list[str] = []
        if self.redis and self.redis != os.environ.get("REDIS_URL"):
            words += "--redis", printable(self.redis)
        if self.state:
            words += "--state", str(self.state)
        if self.name != "site":
            words += "--name", self.name
        return "".join(" " + shlex.quote(word) for word in words)

    def options(self, crawl: Crawl, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the options to store for a command that gives these."""
        if self.state and not self.redis:
            return with_folders(crawl, self.state, given)
        return dict(given)

    @contextlib.contextmanager
    def url(self, create: bool) -> Iterator[str]:
        if self.redis or not self.state:
            yield self.redis or DEFAULT_URL
        elif create or embedded.has_state(self.state):
            with embedded.on_disk(self.state) as url:
                yield url
        else:
            raise CrawlError(f"{self.state} holds no crawl.")

    @contextlib.contextmanager
    def server(self, create: bool = False) -> Iterator[Server]:
        with self.url(create) as url, contextlib.closing(Server(url)) as server:
            yield server

    @contextlib.contextmanager
    def crawl(self, create: bool = False, missing_ok: bool = False) -> Iterator[Crawl]:
        """Open the crawl. One that does not exist is an error, unless an argument allows it."""
        with self.server(create) as server:
            crawl = Crawl(server, self.name)
            try:
                found = crawl.find()
            except Unavailable as error:
                raise no_redis(error) from None
            if create:
                crawl.open()
            elif not (found or missing_ok):
                where = f"in {self.state}" if self.state and not self.redis else f"at {server.name}"
                raise CrawlError(
                    f"There is no crawl named {self.name!r} {where}.{registry.choices(server)}"
                )
            yield crawl
