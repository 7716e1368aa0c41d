"""`--workers auto`: when one more worker would make the crawl faster."""

from collections.abc import Sequence
from dataclasses import dataclass

# Seconds between two samples, and how many in a row must agree.
SAMPLE_EVERY, SAMPLES = 1.0, 2
# A worker also waits for Redis and for its own threads, so none is busy all the time.
_CPU_BOUND = 0.8
# A worker needs two leases to download one page while it reads another.
_LEASES_EACH = 2


@dataclass(frozen=True)
class Sample:
    # For each worker here: the share of the time that it ran or waited for a core. It is 0
    # for one that was still starting.
    busy: tuple[float, ...]
    # Whether a queued task could be leased now, within its host's limit and delay.
    is_ready: bool
    queued: int
    leased: int
    # Those on other machines too.
    workers: int


def needs_worker(samples: Sequence[Sample], cores: int) -> bool:
    """`samples` are in order of time, and none is from before the last worker was added."""
    latest = samples[-SAMPLES:]
    return len(latest) == SAMPLES and all(
        0 < len(each.busy) < cores and min(each.busy) >= _CPU_BOUND and _has_work(each)
        for each in latest
    )


def _has_work(sample: Sample) -> bool:
    """A page keeps its host's slot until it is committed. So workers that are short of CPU fill
    a host's slots with pages that only wait for them, and another worker could take some.
    """
    return sample.queued > 0 and (sample.is_ready or sample.leased > _LEASES_EACH * sample.workers)
