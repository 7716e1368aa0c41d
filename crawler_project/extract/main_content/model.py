"""Give each block its chance of being main text: the mean of boosted trees and a small network.

`benchmarks/training/main_text.py` writes the weights.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crawler_project.extract.main_content.features import Features, Table
from crawler_project.extract.main_content.measures import Floats

WEIGHTS = Path(__file__).with_name("weights.npz")
_BLOCKS_AT_ONCE = 256


class Trees(NamedTuple):
    """Complete binary trees, one in each row. Node 1 is the root, and n has 2n and 2n + 1."""

    features: NDArray[np.int16]
    thresholds: NDArray[np.float32]
    leaves: NDArray[np.float32]

    def log_odds(self, table: Table) -> Floats:
        trees, width = self.leaves.shape
        values, blocks = table.ravel(), np.arange(table.shape[1])
        rows = self.features.astype(np.intp) * len(blocks)
        first = np.arange(trees)[:, None] * width
        node = first + 1
        for _ in range(width.bit_length() - 1):
            right = values.take(rows.take(node) + blocks) > self.thresholds.take(node)
            node = 2 * node - first + right
        return np.asarray(self.leaves.take(node - width).sum(axis=0), dtype=np.float64)


class Network(NamedTuple):
    """One hidden layer. Each matrix has the biases in its last column."""

    hidden: NDArray[np.float32]
    output: NDArray[np.float32]

    def log_odds(self, table: Table) -> Floats:
        # Not `@`: that would start a thread for each core, in every worker.
        sums = np.einsum("hf,fb->hb", self.hidden[:, :-1], compressed(table)) + self.hidden[:, -1:]
        odds = np.einsum("h,hb->b", self.output[:-1], np.maximum(sums, 0)) + self.output[-1]
        return np.asarray(odds, dtype=np.float64)


class Model(NamedTuple):
    word_scores: dict[str, float]
    trees: Trees
    network: Network

    def chances(self, features: Features) -> Floats:
        table = features.table(self.word_scores)
        parts = np.array_split(table, table.shape[1] // _BLOCKS_AT_ONCE + 1, axis=1)
        odds = np.hstack(
            [(self.trees.log_odds(part), self.network.log_odds(part)) for part in parts]
        )
        return np.asarray(logistic(odds).mean(axis=0))

    def save(self, path: Path) -> None:
        words = np.array([word.encode() for word in self.word_scores])
        scores = np.array(list(self.word_scores.values()), dtype=np.float32)
        np.savez_compressed(path, words, scores, *self.trees, *self.network)


@cache
def stored_model() -> Model:
    with np.load(WEIGHTS) as stored:
        words, scores, *arrays = stored.values()
    word_scores = dict(zip(map(bytes.decode, words), scores.tolist(), strict=True))
    return Model(word_scores, Trees(*arrays[:3]), Network(*arrays[3:]))


def compressed(table: Table) -> Table:
    """Bring counts and shares to about the same range."""
    return np.asarray(np.copysign(np.log1p(np.abs(table)), table))


def logistic(odds: Floats) -> Floats:
    return np.asarray((1 + np.tanh(odds / 2)) / 2)
