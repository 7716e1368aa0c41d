"""Find keywords near the numbers of a text, so that patterns need be tried in few places."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate, islice
from typing import Generic, TypeVar

T = TypeVar("T")

# A start, an end, and the text to put there.
Edit = tuple[int, int, str]

# Stands between two text nodes of a page. Patterns take it for whitespace.
NODE_BREAK = "\x1f"
# How many keywords of one set, or times of day, are looked at in one text.
MAX_PLACES = 5000
# How many characters a keyword may stand before and after its number.
_BEFORE, _AFTER = 40, 28

# Letters to lower case, digits to "0", and all else to a space.
_FOLD = bytes(
    ord(each.lower() if each.isalpha() else "0" if each in "0123456789" else " ")
    for each in map(chr, range(256))
)
_LETTERS = _FOLD.replace(b"0", b" ")
_NUMBERS = re.compile(rb"0(?:[^0]{0,%d}+0++)*+" % (_BEFORE + _AFTER))
# Ages that have no digit. They count as a number.
_WORDY_AGES = (b" ago", b"just now", b"yesterday", b"vor ein", b"il y a", b"hace un")


class Keywords(Generic[T]):
    """`meanings` pairs keywords, in lower case and parted by spaces, with what they stand for."""

    def __init__(self, meanings: Iterable[tuple[str, T]]) -> None:
        self.latin: dict[bytes, list[T]] = {}
        # Words of other scripts are found as parts of words: they have endings, or no spaces.
        self.other: dict[str, list[T]] = {}
        for keywords, meaning in meanings:
            for keyword in keywords.split():
                if pieces := keyword.encode("latin-1", "replace").translate(_FOLD).split():
                    self.latin.setdefault(max(pieces, key=len), []).append(meaning)
                else:
                    self.other.setdefault(keyword, []).append(meaning)
        self.latin_set = frozenset(self.latin)

    @staticmethod
    def of(keywords: str) -> "Keywords[None]":
        return Keywords([(keywords, None)])

    @cached_property
    def other_pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(sorted(self.other, key=len, reverse=True)))


class Words:
    """The words of `text` that stand near a number."""

    def __init__(self, text: str) -> None:
        self.text = text
        # One byte for each character, so that positions are the same in both.
        narrow = text.encode("latin-1", "replace")
        folded = narrow.translate(_FOLD)
        for age in _WORDY_AGES:
            folded = folded.replace(age, b"0" * len(age))
        # Where the stretches with numbers start and end.
        self.spans = [
            (max(0, each.start() - _BEFORE), each.end() + _AFTER)
            for each in _NUMBERS.finditer(folded)
        ]
        parts = [narrow[start:end] for start, end in self.spans]
        self._near = (b" %s " % b" ".join(parts)).translate(_LETTERS)
        self._starts = [0, *accumulate([len(part) + 1 for part in parts])]
        self._words = set(self._near.split())
        is_wide = not text.isascii()
        self._wide = (
            [(a, b) for a, b in self.spans if narrow.count(b"?", a, b) > 1] if is_wide else []
        )

    def places(self, keywords: Keywords[T]) -> Iterator[tuple[int, T]]:
        """Yield the position and the meaning of each keyword that may be there."""
        return islice(self._places(keywords), MAX_PLACES)

    def _places(self, keywords: Keywords[T]) -> Iterator[tuple[int, T]]:
        for word in sorted(self._words & keywords.latin_set):
            spaced = b" %s " % word
            at = self._near.find(spaced)
            while at >= 0:
                part = bisect(self._starts, at) - 1
                for meaning in keywords.latin[word]:
                    yield self.spans[part][0] + at - self._starts[part], meaning
                at = self._near.find(spaced, at + 1)
        for start, end in self._wide:
            lower = self.text[start:end].replace("İ", "i").lower()  # or it would become two
            for found in keywords.other_pattern.finditer(lower):
                for meaning in keywords.other[found[0]]:
                    yield start + found.start(), meaning
