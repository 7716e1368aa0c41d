"""The seen set on its own, for crawlers that keep their own queue."""

from collections.abc import Iterable

from crawler_project.errors import UsageError, printable
from crawler_project.frontier.codec import MAX_WEIGHT
from crawler_project.frontier.crawl import Crawl
from crawler_project.rules import urls
from crawler_project.store.server import Server


def remember(crawl: Crawl, host: str, fingerprints: list[bytes]) -> list[bool]:
    """Mark fingerprints of one host as seen. Return which of them were new."""
    shard, verdicts = crawl.shard_of(host), b""
    for at in range(0, len(fingerprints), MAX_WEIGHT):
        verdicts += shard.run("remember", b"".join(fingerprints[at : at + MAX_WEIGHT]))
    return [verdict == ord("1") for verdict in verdicts]


class SeenSet:
    """A shared set of URLs. Of all callers who claim a URL, exactly one gets True.

        seen = SeenSet("redis://localhost:6379", name="mine")
        if seen.claim(url):
            my_queue.append(url)

    Equal spellings of a URL are one URL. Safe to share between threads.
    """

    def __init__(self, redis_url: str, name: str = "site") -> None:
        self._crawl = Crawl(Server(redis_url), name)
        self._crawl.open()

    def claim(self, url: str) -> bool:
        """Return True if nobody has claimed this URL before."""
        return bool(self.claim_many([url]))

    def claim_many(self, candidates: Iterable[str]) -> list[str]:
        """Return those of the URLs that nobody has claimed before, in their order."""
        given = list(candidates)
        by_host: dict[str, dict[int, bytes]] = {}
        for index, text in enumerate(given):
            if (url := urls.resolve(text)) is None:
                raise UsageError(f"{printable(text)} is not an http or https URL.")
            by_host.setdefault(urls.host_of(url), {})[index] = urls.fingerprint(urls.identity(url))
        won: list[int] = []
        for host, some in by_host.items():
            verdicts = remember(self._crawl, host, list(some.values()))
            won += [index for index, new in zip(some, verdicts, strict=True) if new]
        return [given[index] for index in sorted(won)]

    def close(self) -> None:
        self._crawl.server.close()
