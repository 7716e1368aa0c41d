"""How a worker's memory budget, `--memory`, is divided."""

from enum import StrEnum, auto

# A body that needs less than this is counted apart, so that it never waits behind a large one.
LARGE_BODY = 2 * 2**20
# A parsed body takes about this many times its size.
PARSED_FACTOR = 16


class Share(StrEnum):
    """What the budget is for."""

    # Payloads that are on their way in, or wait for one of the next three.
    RECEIVING = auto()
    SMALL_BODIES = auto()
    LARGE_BODIES = auto()
    # Of downloads outside the queue. A page may wait for one, so they must not wait for pages.
    OTHER_BODIES = auto()
    IDLE_CONNECTIONS = auto()
    ROBOTS = auto()
    COOKIES = auto()

    def of(self, memory: int) -> int:
        return memory * _SIXTEENTHS[self] // 16


_SIXTEENTHS = {
    Share.RECEIVING: 1,
    Share.SMALL_BODIES: 2,
    Share.LARGE_BODIES: 6,
    Share.OTHER_BODIES: 1,
    Share.IDLE_CONNECTIONS: 3,
    Share.ROBOTS: 2,
    Share.COOKIES: 1,
}
