"""Which of several pages with the same text the others point at."""

from crawler_project.model.record import Record


def claim(record: Record) -> str:
    """Return a rank of fixed width and the URL. Of pages with one text, the least is the original.

    That is one that calls itself canonical, else the least deep, else the shortest URL.
    """
    rank = 1 if record.canonical is None else 2 if record.other_canonical else 0
    return f"{rank}{min(record.depth, 999):03}{min(len(record.url), 9999):04} {record.url}"


def duplicate_of(record: Record, best_claim: str) -> str | None:
    url = best_claim.partition(" ")[2]
    return url if url and url != record.url else None
