"""Holding a crawl's records against the site's own log."""

from collections import Counter
from dataclasses import dataclass


@dataclass
class Verdict:
    pages: list[str]
    requested: list[str]
    records: list[dict]
    items: list[dict]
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
    def _items(self):
        """Return the items that there should be, and how often each one is there."""
        found = Counter((item["page"], item["part"]) for item in self.items)
        return Counter((page, part) for page in self.pages for part in (1, 2)), found

    @property
    def items_lost(self):
        expected, found = self._items
        return (expected - found).total()

    @property
    def items_doubled(self):
        expected, found = self._items
        return (found - expected).total()

    @property
    def fetched_again(self):
        return len(self.requested) - len(set(self.requested))

    @property
    def is_clean(self):
        wrong = self.lost or self.doubled or self.items_lost or self.items_doubled
        return not (wrong or self.faults or self.fetched_again > self.excused)

    def __str__(self):
        mishaps = ", ".join(f"{count} {name}" for name, count in sorted(self.mishaps.items()))
        line = (
            f"{len(self.pages)} pages in {self.seconds:.0f} s, {self.lost} lost, "
            f"{self.doubled} doubled; {self.items_lost} items lost, {self.items_doubled} doubled; "
            f"{self.fetched_again} fetched again (of {self.excused} allowed); {mishaps}"
        )
        return "\n  ".join([line, *self.faults])
