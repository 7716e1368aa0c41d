"""How many cores may be used, and how much of one a process wants."""

import contextlib
import math
import os
import time
from pathlib import Path

import psutil

# A container's CPU limit as a quota and a period, in cgroup v2 and v1.
_QUOTA_FILES = ("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for names in _QUOTA_FILES:
        with contextlib.suppress(OSError, ValueError):  # no limit is written "max", or -1
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
            if quota > 0:
                return min(cores or 1, math.ceil(quota / period))
    return cores or 1


class CpuMeter:
    """Measures a process and its descendants, such as the text extractor."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._read_at, self._seconds = time.monotonic(), _seconds_in_family(pid)

    def read(self) -> float:
        """Return the share of the time since the last reading that the busiest wanted a core."""
        then, before = self._read_at, self._seconds
        self._read_at, self._seconds = time.monotonic(), _seconds_in_family(self._pid)
        used = (self._seconds[pid] - before[pid] for pid in self._seconds.keys() & before)
        return max(used, default=0.0) / (self._read_at - then)


def _seconds_in_family(pid: int) -> dict[int, float]:
    seconds = {}
    with contextlib.suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in (parent, *parent.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                times = process.cpu_times()
                seconds[process.pid] = times.user + times.system + _seconds_waited(process.pid)
    return seconds


def _seconds_waited(pid: int) -> float:
    """Without this, a worker that shares its core would look idle. Only Linux tells it."""
    with contextlib.suppress(OSError):
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) / 1e9
    return 0.0
