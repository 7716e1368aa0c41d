"""What all workers share about the proxy pool: each proxy's health, and each session's proxy."""

import threading
import time
from collections.abc import Iterator

from crawler_project.frontier.crawl import Crawl, pairs
from crawler_project.frontier.shard import Argument
from crawler_project.model.status import ProxyStatus
from crawler_project.processing.proxy_pool import Member, ProxyPool
from crawler_project.rules.proxies import pool_of
from crawler_project.rules.proxy_health import Health

_MOST_PINS = 20_000


class SharedPool(ProxyPool):
    """One worker's copy. `sync` exchanges its news for that of the others."""

    def __init__(self, crawl: Crawl, worker: str) -> None:
        super().__init__()
        self._crawl = crawl
        self._worker = worker
        self._syncing = threading.Lock()
        # A report is numbered, and sent until Redis has confirmed it, so it counts once.
        self._number = time.time_ns() // 1_000_000
        self._report: list[Argument] | None = None
        self._version = self._moves = 0
        self._entries: dict[bytes, bytes] = {}

    def sync(self, urls: tuple[str, ...]) -> None:
        if not urls:
            return
        self.use(urls)
        with self._syncing:
            if self._report is None:
                self._number, self._report = self._number + 1, self._take_news()
            now, version, moves, flat = self._crawl.home.run(
                "proxy_report", self._version, self._worker, self._number, *self._report
            )
            self._report, self._version = None, version
            with self._lock:
                if moves != self._moves or len(self._pins) > _MOST_PINS:
                    self._moves, self._pins = moves, {}
                for key, entry in pairs(flat):
                    self._learn(key, entry, now)

    def _take_news(self) -> list[Argument]:
        report: list[Argument] = []
        with self._lock:
            for each in self:
                if each.answers or each.failures or each.has_news:
                    health = each.health
                    left = int(max(0.0, health.rests_until - time.monotonic()) * 1000)
                    news = f"{health.rests} {self._worker}\n{health.why}" if each.has_news else ""
                    report += [each.id, each.answers, each.failures, left, news]
                    each.answers, each.failures, each.has_news = 0, 0, False
        return report

    def _learn(self, key: bytes, entry: bytes, now: int) -> None:
        member = self._members.get(key.decode())
        if member and self._entries.get(key) != entry:
            self._entries[key] = entry
            rests, seconds, worker, why = _read_entry(entry, now)
            if worker != self._worker and not member.has_news:
                member.health = Health(rests, time.monotonic() + seconds, why)
                member.is_own_finding = False

    def pin(self, session: str, member: Member, instead_of: Member | None) -> Member:
        old = instead_of.id if instead_of else ""
        while True:
            stored = self._crawl.home.run("proxy_pin", session, member.id, old).decode()
            if current := member if stored == member.id else self._members.get(stored):
                self._pins[session] = stored
                return current
            old = stored  # that proxy has left the pool


def _read_entry(entry: bytes, now: int) -> tuple[int, float, str, str]:
    """Return the count of rests, the seconds of rest left, the worker that wrote it, and why."""
    head, why = entry.decode().split("\n", 1)
    until, rests, worker = head.split(" ", 2)
    return int(rests), max(0.0, (int(until) - now) / 1000), worker, why


def read_proxies(crawl: Crawl, urls: tuple[str, ...], now: int) -> Iterator[ProxyStatus]:
    if not (pool := list(pool_of(urls))):
        return
    home, ids = crawl.home, [each[0] for each in pool]
    entries, answers, failures = home.commands(
        [
            ("HMGET", home.key("proxies"), *ids),
            ("HMGET", home.key("proxy_counts"), *(f"answers {each}" for each in ids)),
            ("HMGET", home.key("proxy_counts"), *(f"failures {each}" for each in ids)),
        ]
    )
    for (_, name, _), entry, good, bad in zip(pool, entries, answers, failures, strict=True):
        rests, seconds, _, why = _read_entry(entry or b"0 0 \n", now)
        is_unsure = why or (bad and not good)
        state = "resting" if rests else "unsure" if is_unsure else "working" if good else "unused"
        yield ProxyStatus(name, state, int(good or 0), int(bad or 0), round(seconds, 1), why)
