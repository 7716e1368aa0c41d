"""Judges the links of a `master` crawl while no `crawler produce` does."""

import contextlib
import threading

from crawler_project.frontier.crawl import Crawl
from crawler_project.store.server import Gone, Unavailable
from crawler_project.strategies.producer import Producer

# A producer with a source of its own may be standing by. It takes over in the gap.
_WORK_FOR, _GAP = 2.0, 0.25


def stand_in(crawl: Crawl, stop: threading.Event) -> None:
    """Return once `stop` is set. The crawl's filter must be `exact` or `bloom`."""
    with contextlib.suppress(Gone):
        while not stop.wait(_GAP):
            with contextlib.suppress(Unavailable):  # the worker says so
                if _is_needed(crawl):
                    _produce(crawl, stop)


def _is_needed(crawl: Crawl) -> bool:
    snapshots = crawl.snapshot()
    has_producer = snapshots[0].now < int(crawl.fields("producer:ends")[0] or 0)
    return not has_producer and any(each.found for each in snapshots)


def _produce(crawl: Crawl, stop: threading.Event) -> None:
    over = threading.Event()

    def end_in_time() -> None:
        stop.wait(_WORK_FOR)
        over.set()

    threading.Thread(target=end_in_time, name="pool-producer-timer", daemon=True).start()
    Producer(crawl).run(over, keep_alive=True)
