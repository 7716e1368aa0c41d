"""Holding a crawl's records against the site's own log."""

from collections import Counter
from dataclasses import dataclass


@dataclass
class Verdict:
    pages: list[str]
    requested: list[str]
    records: list[dict]
    # How many requests the mishaps can have caught in flight.
    excused: int
    mishaps: Counter
    faults: list[str]
    seconds: float

    @property
    def lost(self):
        recorded = {record["url"] for record in self.records if record["status"] == 200}
        return len(set(self.pages) - (recorded & set(self.requested)))

    @property
    def doubled(self):
        return len(self.records) - len({record["url"] for record in self.records} & set(self.pages))

    @property
    def fetched_again(self):
        return len(self.requested) - len(set(self.requested))

    @property
    def is_clean(self):
        return not (self.lost or self.doubled or self.faults or self.fetched_again > self.excused)

    def __str__(self):
        mishaps = ", ".join(f"{count} {name}" for name, count in sorted(self.mishaps.items()))
        line = (
            f"{len(self.pages)} pages in {self.seconds:.0f} s, {self.lost} lost, "
            f"{self.doubled} doubled, {self.fetched_again} fetched again "
            f"(of {self.excused} allowed); {mishaps}"
        )
        return "\n  ".join([line, *self.faults])
