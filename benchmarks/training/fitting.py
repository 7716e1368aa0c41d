"""Fit the three parts of the main-text model. Every random choice is seeded."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import lightgbm
import numpy as np

from benchmarks.training.examples import Example
from crawler_project.extract.main_content.features import Table
from crawler_project.extract.main_content.measures import Floats
from crawler_project.extract.main_content.model import Model, Network, Trees, compressed, logistic

_FEWEST_SITES = 3
_TREES, _DEPTH = 150, 6
_HIDDEN, _STEPS, _BATCH, _DROPOUT = 64, 4000, 256, 0.3


def fit(examples: Sequence[Example]) -> Model:
    # An example gets word scores from other sites only, as a new page does.
    scores = {
        fold: _word_scores([each for each in examples if each.fold != fold])
        for fold in {each.fold for each in examples}
    }
    table = np.hstack(
        [np.vstack([each.markup, each.features.words(scores[each.fold])]) for each in examples]
    )
    labels = np.concatenate([each.labels for each in examples])
    weights = np.concatenate([each.weights for each in examples])
    return Model(
        _word_scores(examples), _trees(table, labels, weights), _network(table, labels, weights)
    )


def _word_scores(examples: Sequence[Example]) -> dict[str, float]:
    """Score a word of a class name by the share of main text under it. Each site has one vote."""
    sizes = defaultdict(lambda: defaultdict(lambda: [0.0, 0.0]))
    for example in examples:
        page = example.features
        content = page.sums(example.labels * page.size).tolist()
        for box, good, size in zip(page.layout.boxes, content, page.box_size.tolist(), strict=True):
            if size < 0.9 * page.box_size[0]:
                for word in (word for name in box.names for word in name.words):
                    totals = sizes[word][example.site]
                    totals[0] += good
                    totals[1] += size
    scores = {}
    for word, sites in sorted(sizes.items()):
        if len(sites) >= _FEWEST_SITES:
            share = fmean(good / size for good, size in sites.values())
            scores[word] = round((share - 0.45) * len(sites) / (len(sites) + 4), 2)
    return scores


def _trees(table: Table, labels: Floats, weights: Floats) -> Trees:
    # Most blocks weigh little. A sample of those is enough.
    chance = np.minimum(50 * weights, 1)
    taken = np.random.default_rng(0).random(len(chance)) < chance
    data = lightgbm.Dataset(table[:, taken].T, labels[taken], weight=(50 * weights / chance)[taken])
    settings = {
        "objective": "cross_entropy",
        "learning_rate": 0.1,
        "max_depth": _DEPTH,
        "num_leaves": 2**_DEPTH,
        "extra_trees": True,
        "feature_fraction": 0.4,
        "max_bin": 63,
        "min_data_in_leaf": 40,
        "lambda_l2": 20,
        "use_missing": False,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "verbose": -1,
    }
    grown = lightgbm.train(settings, data, _TREES).dump_model()["tree_info"]
    shape = len(grown), 2**_DEPTH
    trees = Trees(np.zeros(shape, np.int16), *np.zeros((2, *shape), np.float32))
    for row, tree in enumerate(grown):
        _copy_node(tree["tree_structure"], trees, row, 1)
    return trees


def _copy_node(node: dict, trees: Trees, row: int, place: int) -> None:
    """A leaf above the last level is copied to all the places below it."""
    if place >= 2**_DEPTH:
        trees.leaves[row, place - 2**_DEPTH] = node["leaf_value"]
        return
    trees.features[row, place] = node.get("split_feature", 0)
    trees.thresholds[row, place] = node.get("threshold", 0)
    _copy_node(node.get("left_child", node), trees, row, 2 * place)
    _copy_node(node.get("right_child", node), trees, row, 2 * place + 1)


def _network(table: Table, labels: Floats, weights: Floats) -> Network:
    """Minimize cross-entropy with AdamW, and with dropout on the inputs."""
    random = np.random.default_rng(0)
    rows = np.ascontiguousarray(compressed(table).T)
    mean, scale = rows.mean(axis=0), rows.std(axis=0) + 0.1
    rows = (rows - mean) / scale
    hidden = random.normal(0, len(mean) ** -0.5, (_HIDDEN, len(mean) + 1)).astype(np.float32)
    output = random.normal(0, _HIDDEN**-0.5, _HIDDEN + 1).astype(np.float32)
    moments = [np.zeros((2, *each.shape), np.float32) for each in (hidden, output)]
    ones = np.ones((_BATCH, 1), np.float32)
    batches = random.choice(len(labels), (_STEPS, _BATCH), p=weights / weights.sum())
    for step, batch in enumerate(batches):
        seen = random.random((_BATCH, len(mean)), np.float32) > _DROPOUT
        inputs = np.hstack([rows[batch] * seen / (1 - _DROPOUT), ones])
        active = np.hstack([np.maximum(inputs @ hidden.T, 0), ones])
        error = (logistic(active @ output) - labels[batch]).astype(np.float32) / _BATCH
        gradients = (np.outer(error, output) * (active > 0))[:, :-1].T @ inputs, error @ active
        rate = 0.004 * min((step + 1) / 50, 1 - step / _STEPS)
        for values, (first, second), gradient in zip(
            (hidden, output), moments, gradients, strict=True
        ):
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient**2 - second)
            values -= rate * (first / (np.sqrt(second) + 1e-8) + 0.2 * values)
    hidden[:, :-1] /= scale
    hidden[:, -1] -= hidden[:, :-1] @ mean
    return Network(hidden, output)
