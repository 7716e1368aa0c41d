"""What workers tell the trap guard's store. `rules/traps.py` explains the figures."""

from dataclasses import dataclass, field

from crawler_project.model.task import Task


@dataclass(slots=True)
class Observation:
    """What one response showed."""

    # The id of its link's pattern.
    pattern: str
    # The weight of each piece of its content, by the piece's hash.
    marks: dict[int, int] = field(default_factory=dict)
    # The hashes of its link's names. One that is new makes it fruitful too, but says nothing
    # of the pattern's other links.
    names: list[int] = field(default_factory=list)
    # The mark that it leaves for its subpages if it is fruitful; and for a subpage, its parent's.
    own_mark: int = 0
    parent_mark: int = 0
    # The ids of its referrer's patterns, which count as fruitful if this response is; and a hash
    # of the referrer, by which they do so only once for each page.
    credits: list[str] = field(default_factory=list)
    credit_mark: int = 0
    # What it adds to the pattern's score if it is barren: as the first from its referrer,
    # which `sibling_mark` tells, and as a later one.
    cost: int = 1
    sibling_cost: int = 1
    sibling_mark: int = 0


@dataclass(slots=True)
class Hold:
    """The trap guard holds the link back. It leaves the queue without a record."""

    # The id of its pattern, and the name under which the warning shows it.
    pattern: str
    name: str
    # The id whose score decided it, and that score. If it has fallen since, the link goes back.
    judged_by: str
    score: int
    # The hashes of its names. If one was never tried on the host, the link is fetched after all.
    names: list[int] = field(default_factory=list)
    # The same holds for a subpage whose parent has left this mark.
    parent_mark: int = 0
    # The version of the options under which it was judged.
    version: int = 0


@dataclass(slots=True)
class HeldPattern:
    name: str
    links: int
    # One of its links, unless none of them is kept.
    example: Task | None


@dataclass(slots=True)
class Layout:
    """What a host's previous page showed. What two pages in a row share is taken for layout."""

    phrases: frozenset[int] = frozenset()
    images: frozenset[int] = frozenset()
