"""What a power cut leaves of a Redis's append-only file."""

from crawler_project.store import aof


def last_log(folder):
    """Return the file that the Redis of this data folder appends to."""
    return aof.log_files(folder)[-1]


def tear_log(folder, lost, zeros=False):
    """Cut the last `lost` bytes off a stopped Redis's log, or turn them into zeros.

    A float is a share of the file. Use a Redis 6.2 whose log was rewritten only with a `lost`
    that spares the snapshot at the file's start. Return the offset of the tear.
    """
    log = last_log(folder)
    size = log.stat().st_size
    offset = max(0, size - (round(size * lost) if isinstance(lost, float) else lost))
    with log.open("r+b") as file:
        file.truncate(offset)
        if zeros:
            file.truncate(size)
    return offset
