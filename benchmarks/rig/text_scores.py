"""Score extracted text against a page's labelled text, as each public set's authors do."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

WORD = re.compile(r"\w+")
_IMAGE = re.compile(r"!\[(?:\\.|[^\]\\])*\]\(\w+:[^)\s]*\)")
_TARGET = re.compile(r"\]\((?:https?|mailto|tel|ftp):[^)\s]*\)")
_RUN = 4


class Score(NamedTuple):
    precision: float
    recall: float

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall or 1)


def without_targets(markdown: str) -> str:
    """Remove images and the targets of links."""
    return _TARGET.sub("]", _IMAGE.sub("", markdown))


def page_score(dataset: str, found: str, wanted: str) -> Score:
    """The set `articles` compares runs of four words. Any other compares lower-cased words."""
    units = _runs if dataset == "articles" else _words
    ours, theirs = units(found), units(wanted)
    if not ours or not theirs:
        return Score(*[float(ours == theirs)] * 2)
    common = (ours & theirs).total()
    return Score(common / ours.total(), common / theirs.total())


def set_f1(dataset: str, scores: Sequence[Score]) -> float:
    if dataset == "articles":
        return Score(*map(fmean, zip(*scores, strict=True))).f1
    return fmean(score.f1 for score in scores)


def _words(text: str) -> Counter[str]:
    return Counter(WORD.findall(text.lower()))


def _runs(text: str) -> Counter[str]:
    words = WORD.findall(text)
    starts = range(max(len(words) - _RUN + 1, bool(words)))
    return Counter(" ".join(words[start : start + _RUN]) for start in starts)
