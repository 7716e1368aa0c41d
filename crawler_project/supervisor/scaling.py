"""`--workers auto`: takes the samples for `rules/scaling.py`, and starts the workers."""

import time
from collections import deque
from collections.abc import Callable

from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.outlook import outlook
from crawler_project.frontier.workers import live_workers
from crawler_project.rules import scaling
from crawler_project.supervisor.cpu import CpuMeter, usable_cores
from crawler_project.supervisor.processes import Supervisor


class Scaler:
    def __init__(self, supervisor: Supervisor, crawl: Crawl, say: Callable[[str], None]) -> None:
        self._supervisor = supervisor
        self._crawl = crawl
        self._say = say
        self._cores = usable_cores()
        self._meters: dict[int, CpuMeter] = {}
        self._samples: deque[scaling.Sample] = deque(maxlen=scaling.SAMPLES)
        self._due = time.monotonic() + scaling.SAMPLE_EVERY

    def step(self) -> None:
        """Call this many times a second."""
        pids = self._supervisor.worker_pids
        if len(pids) >= self._cores or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + scaling.SAMPLE_EVERY
        self._samples.append(self._sample(pids))
        if scaling.needs_worker(list(self._samples), self._cores):
            self._samples.clear()
            self._say(
                f"Starting worker {len(pids) + 1} of at most {self._cores}: "
                "the crawl has more work than CPU."
            )
            self._supervisor.start("worker")

    def _sample(self, pids: list[int]) -> scaling.Sample:
        snapshots = self._crawl.snapshot()
        names = live_workers(self._crawl, snapshots[0].now)
        busy = tuple(self._meters[pid].read() if pid in self._meters else 0.0 for pid in pids)
        # Only from when it has joined, because its imports keep any worker busy.
        joined = (pid for pid in pids if any(f"-{pid}-" in name for name in names))
        self._meters = {pid: self._meters.get(pid) or CpuMeter(pid) for pid in joined}
        return scaling.Sample(
            busy,
            is_ready=outlook(self._crawl).work_in == 0,
            queued=sum(each.queued for each in snapshots),
            leased=sum(each.leased for each in snapshots),
            workers=len(names),
        )
