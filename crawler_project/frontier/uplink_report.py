"""What a worker tells the others about its uplink, and what it learns of theirs."""

import time

from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.shard import Argument
from crawler_project.frontier.workers import live_workers
from crawler_project.processing.uplink import LATE_ANSWERS, Uplink


class UplinkReporter:
    def __init__(self, crawl: Crawl, worker: str, uplink: Uplink) -> None:
        self._crawl = crawl
        self._worker = worker
        self._uplink = uplink
        self._reported = uplink.answered_at
        self._report = b""
        self._warned_of: float | None = None

    def step(self) -> int:
        """Call this with every heartbeat. Return Redis's time, in ms."""
        uplink, answered_at = self._uplink, self._uplink.answered_at
        news: list[Argument] = []
        if answered_at != self._reported:
            age = int((time.monotonic() - answered_at) * 1000)
            news = [self._worker, age, " ".join(uplink.known_origins)]
        now, report = self._crawl.home.run("uplink_report", *news)
        self._reported = answered_at
        if report and report != self._report:
            self._report = report
            at, worker, origins = report.decode().split("\n")
            if worker != self._worker:
                uplink.learn(origins.split(), time.monotonic() - (now - int(at)) / 1000)
        if uplink.offline_for():
            self._warn(now)
        return int(now)

    def _warn(self, now: int) -> None:
        uplink, since = self._uplink, self._uplink.down_since
        if since is None or since == self._warned_of:
            return
        others = live_workers(self._crawl, now)
        others.pop(self._worker, None)
        if uplink.others_answered_at > since + LATE_ANSWERS:
            self._crawl.warn("sick-worker", f"{self._worker}: {uplink.why}")
        elif all(about.get("offline") for about in others.values()):
            self._crawl.warn("offline", uplink.why)
        else:
            return
        self._warned_of = since
