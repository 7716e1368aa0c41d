"""Describe each block with numbers that do not depend on the page's language."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from crawler_project.extract.main_content.measures import Flags, Floats, Measures, floats, numbered
from crawler_project.extract.main_content.names import KINDS, Name, kinds
from crawler_project.extract.main_content.phrases import TOPICS

Table = NDArray[np.float32]
"""One row for each feature, and one column for each block."""

_STOPS = ".!?。！？।؟"  # noqa: RUF001
_PUNCTUATION = re.compile(r"[.,;!?](?!\w)|[。、，！？।،؟]")  # noqa: RUF001
_DIGIT = re.compile(r"\d")
_CURRENCY = re.compile(r"[$€£¥₹]")
_SEPARATOR = re.compile(r"[|»›·•→©]")  # noqa: RUF001
_INNER_KINDS = ("button", "bold", "italic", "meta_name", "byline_name", "price_name", "caption")
_MARGIN = kinds("nav", "footer", "aside", "dialog", "footer_name", "comment_name", "consent_name")
# Only the start of a block is read for its punctuation and digits.
_SAMPLE = 300


class Features(Measures):
    """The stored weights depend on the order and meaning of the rows: train after any change."""

    def table(self, word_scores: Mapping[str, float]) -> Table:
        return np.vstack([self.markup(), self.words(word_scores)])

    def markup(self) -> Table:
        text = self._text_rows()
        near = [self.size, self.linked / self.size, self.heading, text[0]]
        rows = [
            *text,
            *self._kind_rows(),
            *self._topic_rows(),
            *self._box_rows(text[1] * self.size),
            *self._position_rows(),
            self._all(self.says_article),
            *(_shifted(row, by) for row in near for by in (-2, -1, 1, 2)),
        ]
        return np.array(rows, dtype=np.float32)

    def words(self, word_scores: Mapping[str, float]) -> Table:
        """How often the words in the names of a block's boxes were seen around main text."""
        known: dict[tuple[Name, ...], tuple[float, float, float]] = {}
        summary: list[float] = []
        for box in self.layout.boxes:
            if (names := tuple(box.names)) not in known:
                words = (word for name in names for word in name.words)
                scores = [word_scores[word] for word in words if word in word_scores] or [0]
                known[names] = min(scores), max(scores), sum(scores)
            summary += known[names]
        low, high, total = floats(summary).reshape(-1, 3).T
        rows = [row[box] for row in (low, high, total) for box in (self.own, *self.around[:2])]
        for most in (0.3, 0.9):
            small = self.share <= most
            rows.append(self._down(low * small, np.minimum))
            rows.append(self._down(high * small, np.maximum))
            rows.append(self._down(total * small, np.add))
        return np.array(rows, dtype=np.float32)

    def _text_rows(self) -> list[Floats]:
        blocks = self.layout.blocks
        copies = Counter(block.text for block in blocks)
        targets = Counter(block.href for block in blocks)
        seen: set[str] = set()
        rows = []
        for block in blocks:
            text, href = block.text, block.href
            sample = text[:_SAMPLE]
            rows.append(
                (
                    text.rstrip("\"'”“’»«)」 ")[-1:] in _STOPS,  # noqa: RUF001
                    len(_PUNCTUATION.findall(sample)) / min(block.size, _SAMPLE),
                    len(_DIGIT.findall(sample)) / len(sample),
                    text.endswith(("...", "…", "…]", "...]")),
                    text[-1] in ":：",  # noqa: RUF001
                    text[-1] in "?？",  # noqa: RUF001
                    _CURRENCY.search(sample) is not None,
                    _SEPARATOR.search(sample) is not None,
                    copies[text],
                    text in seen,
                    len(text) > 25 and text[:40] in self.description,
                    len(block.nodes),
                    block.links,
                    block.images_before,
                    0 if not href else 1 if href[0] == "#" else 3 if href[:4] == "http" else 2,
                    targets[href] if href else 0,
                )
            )
            seen.add(text)
        inner = np.array([block.inner_kinds for block in blocks], dtype=np.int64)
        return [
            *np.array(rows, dtype=np.float64).T,
            *(np.sign(inner & KINDS[kind]).astype(np.float64) for kind in _INNER_KINDS),
            self.of_title,
            self.size,
            self.linked / self.size,
        ]

    def _topic_rows(self) -> list[Floats]:
        """The topics that a short block mentions, and those of the last heading."""
        rows = (self.topics >> np.arange(len(TOPICS))[:, None] & 1).astype(np.float64)
        last_heading = np.maximum.accumulate(np.arange(len(self.size)) * (self.heading > 0))
        headed = rows[:5, last_heading] * (self.size[last_heading] < 50)
        count = rows.sum(axis=0)
        density = self.sums(count) / (self.end - self.start)
        return [*rows, *headed, count / self.size, *(density[box] for box in self.around[::3])]

    def _kind_rows(self) -> list[Floats]:
        """For each kind, how much of the page the nearest box of that kind leaves out."""
        rows = np.zeros((len(KINDS), len(self.size)))
        for box, rest in zip(self.layout.boxes, (1.1 - self.share).tolist(), strict=True):
            bits = box.kinds
            while bits:
                bit = bits.bit_length() - 1
                rows[bit, box.start : box.end] = rest
                bits ^= 1 << bit
        covered = (rows > 0) @ self.size / self.box_size[0]
        wide = ("main", "article", "reply_name", "product_name", "card_name", "paragraph")
        return [*rows, *(self._all(covered[KINDS[kind].bit_length() - 1]) for kind in wide)]

    def _box_rows(self, punctuation: Floats) -> list[Floats]:
        count = self.end - self.start
        images = floats(block.images_before for block in self.layout.blocks)
        alike = numbered(zip(self.parent.tolist(), self.style.tolist(), strict=True))
        siblings = np.bincount(alike)[alike].astype(np.float64)
        prose = self.sums(self.prose)
        measures = [
            count,
            self.box_size / count,
            self.sums(self.linked) / self.box_size,
            prose / (prose[0] + 1),
            self.sums(punctuation) / self.box_size,
            self.sums(images) / count,
            self.sums(self.heading) / count,
            siblings,
        ]
        rows = [measure[box] for measure in measures for box in self.around]
        rows += [self._all(measure[0]) for measure in measures[:3]]
        rows += [siblings[self.own], self._down(siblings * (count > 2), np.maximum)]
        members = np.bincount(self.group).astype(np.float64)
        for values in (self.size, self.linked, self.prose / (prose[0] + 1)):
            sums = np.bincount(self.group, values)
            rows += [sums[self.group], (sums / members)[self.group]]
        return [*rows, members[self.group], self._all(prose[0])]

    def _position_rows(self) -> list[Floats]:
        prose = self.prose * (1 - 0.9 * self.inside(_MARGIN, 0.7))
        total = prose.sum() + 1
        before = np.cumsum(prose) - prose
        above = self.around[0]
        index = np.arange(len(prose))
        rows = [before / total, index - self.start[above], self.end[above] - index]
        rows += [np.cumsum(self.size) / self.box_size[0], *_distances(prose > 60)]
        rows += [_window(prose, side) for side in (-10, -3, 3, 10)]
        # The box with the most prose in its own paragraphs is where an article usually is.
        direct = np.bincount(above, prose, len(self.start))
        best = int(direct.argmax())
        rows += [direct[above] / total, self._offset(best), self._all(direct[best] / total)]
        rows.append(self._common_share(int(self.start[best])))
        title = self._title_block()
        rows += [index - title, (before - before[title]) / total, self._common_share(title)]
        for bits in (kinds("comment_name"), kinds("footer", "footer_name"), kinds("related_name")):
            passed = np.cumsum(self.inside(bits, 0.7) * (index > title))
            rows.append(np.minimum(passed, 5))
        return rows

    def _title_block(self) -> int:
        """Return the block that most likely is the page's own title."""
        named = self.of_title * (1 - 0.8 * (self.linked > 0))
        score = self.inside(KINDS["h1"]) + named * (0.5 + 2 * self.heading)
        return int((score * (1 - 0.7 * self.inside(_MARGIN, 0.7))).argmax())

    def _common_share(self, block: int) -> Floats:
        """The share of the page in the smallest box that holds both `block` and each other."""
        holds = (self.start <= block) & (block < self.end)
        return 1 + self._cover(holds, self.share - self.share[self.parent])

    def _offset(self, box: int) -> Floats:
        """How many blocks before or after `box` each block is; 0 inside it."""
        index = np.arange(len(self.size), dtype=np.float64)
        return index - np.clip(index, self.start[box], self.end[box] - 1)

    def _all(self, value: float) -> Floats:
        return np.full(len(self.size), value, dtype=np.float64)


def _shifted(values: Floats, by: int) -> Floats:
    padding = np.full(abs(by), -1.0)
    return np.concatenate((values, padding))[by:] if by > 0 else np.append(padding, values)[:by]


def _window(values: Floats, reach: int) -> Floats:
    """Add up the `reach` values after each, or before it if `reach` is negative."""
    running = np.concatenate(([0], np.cumsum(values)))
    near = np.arange(len(values)) + (reach > 0)
    return np.asarray(np.abs(running.take(near + reach, mode="clip") - running[near]))


def _distances(marked: Flags) -> list[Floats]:
    """How many blocks back, and how many on, the nearest other marked block is."""
    far = 1e6
    places = np.concatenate(([-far], np.flatnonzero(marked), [far]))
    index = np.arange(len(marked))
    back = index - places[np.searchsorted(places, index) - 1]
    on = places[np.searchsorted(places, index, side="right")] - index
    return [np.minimum(back, 1000), np.minimum(on, 1000)]
