"""Work out which blocks of a page make up its labelled text."""

from bisect import bisect_left
from collections import Counter, defaultdict

from benchmarks.rig.text_scores import WORD

_RUN = 4
_DISTINCTIVE = 6


def block_labels(blocks: list[str], wanted: str) -> list[float]:
    """Return the share of each block's words that are in `wanted`.

    A word of `wanted` is given to one block only. Long blocks that occur once take theirs first.
    Short or repeated blocks then compete for the rest, and those nearest to the former win.
    """
    text = _Text(WORD.findall(wanted.lower()))
    words = [tuple(WORD.findall(block.lower())) for block in blocks]
    copies = Counter(words)
    labels = [0.0] * len(blocks)
    rest = []
    for index in sorted(range(len(words)), key=lambda index: -len(words[index])):
        if len(words[index]) >= _DISTINCTIVE and copies[words[index]] == 1:
            labels[index] = text.take(words[index])
        elif words[index]:
            rest.append(index)
    anchors = [index for index, label in enumerate(labels) if label > 0.5] or [0]

    def distance(index: int) -> int:
        after = bisect_left(anchors, index)
        return min(abs(index - anchor) for anchor in anchors[max(after - 1, 0) : after + 1])

    for index in sorted(rest, key=lambda index: (-min(len(words[index]), 3), distance(index))):
        labels[index] = text.take(words[index])
    for index in range(1, len(blocks)):
        if not words[index]:
            labels[index] = labels[index - 1]
    return labels


class _Text:
    def __init__(self, words: list[str]) -> None:
        self.free = [True] * len(words)
        self.places: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for length in range(1, _RUN + 1):
            for start in range(len(words) - length + 1):
                self.places[tuple(words[start : start + length])].append(start)

    def take(self, words: tuple[str, ...]) -> float:
        """Claim the free runs that `words` has too, unless they are few. Return their share."""
        length = min(len(words), _RUN)
        found: set[int] = set()
        claimed: set[int] = set()
        last = -1
        for start in range(len(words) - length + 1):
            places = self.places.get(words[start : start + length], [])
            free = [at for at in places if all(self.free[at : at + length])]
            if free:
                last = next((at for at in free if at > last), free[0])
                found.update(range(start, start + length))
                claimed.update(range(last, last + length))
        share = len(found) / len(words)
        if share < 0.3:
            return 0.0
        for at in claimed:
            self.free[at] = False
        return share
