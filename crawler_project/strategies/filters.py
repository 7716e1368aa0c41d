"""How the producer decides what is new, where that is not the exact seen set."""

import logging
import math
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any, Protocol

from crawler_project.errors import CrawlError, UsageError, printable
from crawler_project.frontier.crawl import Crawl
from crawler_project.options import Options
from crawler_project.seeds.sources import load

logger = logging.getLogger(__name__)

# The most that one Redis string holds.
MAX_BITS = 2**32
_AT_ONCE = 200


class Filter(Protocol):
    """`seen` and `add` are separate, so that a URL is queued before it is marked as seen."""

    def seen(self, urls: list[str]) -> list[bool]: ...

    def add(self, urls: list[str]) -> None: ...


class BloomFilter:
    """A bitmap in Redis. A small share of new URLs are false positives, and are not crawled."""

    def __init__(self, crawl: Crawl, capacity: int, error_rate: float) -> None:
        self.bits = math.ceil(-capacity * math.log(error_rate) / math.log(2) ** 2)
        if self.bits > MAX_BITS:
            raise UsageError(
                f"A Bloom filter for {capacity} URLs at an error rate of {error_rate:g} needs "
                f"{self.bits // 2**23} MB, and 512 MB is the most. Use --dedupe exact."
            )
        self._hashes = max(1, round(-math.log2(error_rate)))
        self._crawl = crawl
        self._capacity = capacity
        self._warned = False

    def _offsets(self, url: str) -> Iterator[int]:
        digest = blake2b(url.encode(), digest_size=16).digest()
        start, step = int.from_bytes(digest[:8]), int.from_bytes(digest[8:])
        return ((start + n * step + n**3) % self.bits for n in range(self._hashes))

    def _bitfield(self, urls: list[str], verb: str, *value: int) -> list[int]:
        bits: list[int] = []
        for at in range(0, len(urls), _AT_ONCE):
            offsets = (offset for url in urls[at : at + _AT_ONCE] for offset in self._offsets(url))
            steps = [part for offset in offsets for part in (verb, "u1", offset, *value)]
            bits += self._crawl.home.command("BITFIELD", "bloom", *steps)  # type: ignore[arg-type]
        return bits

    def _all_set(self, bits: list[int]) -> list[bool]:
        return [all(bits[at : at + self._hashes]) for at in range(0, len(bits), self._hashes)]

    def seen(self, urls: list[str]) -> list[bool]:
        return self._all_set(self._bitfield(urls, "GET"))

    def add(self, urls: list[str]) -> None:
        added = self._all_set(self._bitfield(urls, "SET", 1)).count(False)
        held = self._crawl.home.command("HINCRBY", "producer", "bloom", added)
        if held >= self._capacity and not self._warned:
            warning = (
                f"The Bloom filter is full ({self._capacity} URLs): from here on, more new "
                "pages are missed than --bloom-error says."
            )
            logger.warning(warning)
            self._crawl.home.run("set", "warning", warning)
            self._warned = True


class CustomFilter:
    """A user's class with `seen(url)` and `add(url)`."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._filter: Any = load(path)()
        if not all(callable(getattr(self._filter, name, None)) for name in ("seen", "add")):
            raise UsageError(f"{path} needs the methods seen(url) and add(url).")

    def _each(self, method: str, urls: list[str]) -> list[bool]:
        try:
            return [bool(getattr(self._filter, method)(url)) for url in urls]
        except Exception as error:
            raise CrawlError(f"{self._path}.{method} raised {printable(repr(error))}.") from None

    def seen(self, urls: list[str]) -> list[bool]:
        return self._each("seen", urls)

    def add(self, urls: list[str]) -> None:
        self._each("add", urls)


def open_filter(crawl: Crawl, options: Options, trusted: str | None) -> Filter | None:
    """`trusted` is the class named on the command line: Redis never picks code to run."""
    if options.dedupe == "exact":
        return None
    if options.dedupe == "bloom":
        return BloomFilter(crawl, options.bloom_capacity, options.bloom_error)
    if options.dedupe != trusted:
        raise UsageError(f"This crawl has a filter of its own. Pass --dedupe {options.dedupe}.")
    return CustomFilter(options.dedupe)
