"""Turn labelled pages into the examples that the main-text model learns from."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from selectolax.lexbor import LexborHTMLParser

from benchmarks.rig.labelled_pages import FOLDS, LabelledPage
from benchmarks.rig.manuals import MANUALS
from benchmarks.rig.text_scores import WORD
from benchmarks.training.labels import block_labels
from crawler_project.extract.main_content.features import Features, Table
from crawler_project.extract.main_content.layout import Layout
from crawler_project.extract.main_content.measures import Floats
from crawler_project.extract.main_content.names import BOILERPLATE, MARGIN
from crawler_project.extract.markdown.normalize import normalize

_HTML5 = re.compile(r"(?<=[</])(?:main|article|section|nav|aside|header|footer)(?=[\s>])")
_ROLE = re.compile(r""" (?:role|itemprop)=["'][^"']*["']""")
# Long labels of these types often stop before the content does.
_OFTEN_CUT, _LONG_LABEL = ("documentation", "forum"), 300
# git's and SQLite's are left out, to show how the model does on a manual that is new to it.
_MANUALS = ("PostgreSQL", "Django", "Python")
_PAGES_OF_A_MANUAL = 60
_LARGEST_MANUAL_PAGE = 100_000


@dataclass
class Example:
    site: str
    fold: int
    features: Features
    markup: Table
    labels: Floats
    weights: Floats


def page_examples(page: LabelledPage) -> Iterator[Example]:
    weight = 3 if page.dataset == "articles" else 1
    whole = _example(page, _normalized(page.html), page.text, weight)
    if whole is None:
        return
    yield whole
    if page.type == "article":
        # The labelled articles are recent and long. Much of the web has no landmarks to go by,
        # and many a post is shorter than its comments or its side bar.
        old = _normalized(_ROLE.sub("", _HTML5.sub("div", page.html)))
        versions = (old, page.text), _shortened(page, whole.labels)
        yield from filter(None, (_example(page, *each, 0.4 * weight) for each in versions))


def _example(
    page: LabelledPage, tree: LexborHTMLParser, text: str, weight: float
) -> Example | None:
    """Return None if the text is not on the page, as when a script was to load it."""
    layout = Layout(tree.body)
    texts = [block.text for block in layout.blocks]
    labels = np.array(block_labels(texts, text))
    words = np.array([len(WORD.findall(each)) for each in texts])
    wanted = len(WORD.findall(text))
    if labels @ words <= wanted / 2:
        return None
    # A block counts for as much as it can change its page's score.
    weights = np.minimum(words + 2, 100) / (wanted + 150)
    weights *= weight / max(1, weights.sum() / 3)
    last = np.flatnonzero(labels * words > 10).max(initial=0)
    if page.type in _OFTEN_CUT and wanted > _LONG_LABEL and words[last:].sum() > wanted / 2:
        weights[last + 1 :] *= 0.2
    features = Features(layout, tree.head)
    return Example(page.site, page.fold, features, features.markup(), labels, weights)


def _shortened(page: LabelledPage, labels: Floats) -> tuple[LexborHTMLParser, str]:
    """Return the page with only the start of its article, and with more prose around it."""
    chance = random.Random(page.id)
    tree = _normalized(page.html)
    layout = Layout(tree.body)
    left = chance.choice((300, 600, 1200))
    text = []
    for block, label, box in zip(layout.blocks, labels, layout.box_of_block, strict=True):
        if label > 0.5 and left > 0:
            text.append(block.text)
            left -= block.size
        elif label > 0.5:
            for node in block.nodes:
                node.decompose(recursive=False)
        elif block.size > 80 and not block.links and _is_marked(layout, box):
            block.nodes[-1].insert_after(f" {block.text}" * chance.randrange(4))
    return tree, "\n".join(text)


def _is_marked(layout: Layout, index: int) -> bool:
    while index and not layout.boxes[index].kinds & (BOILERPLATE | MARGIN):
        index = layout.boxes[index].parent
    return 2 * (layout.boxes[index].end - layout.boxes[index].start) < len(layout.blocks)


def manual_examples() -> Iterator[Example]:
    """Few of the labelled pages are tables of contents or indexes, where links are the content."""
    for manual in map(MANUALS.get, _MANUALS):
        paths = [path for path in manual.paths() if path.stat().st_size < _LARGEST_MANUAL_PAGE]
        for number, path in enumerate(paths[:: len(paths) // _PAGES_OF_A_MANUAL]):
            tree = _normalized(path.read_text())
            layout = Layout(tree.body)
            bars = tree.css(manual.navigation)
            around = {node.mem_id for bar in bars for node in bar.traverse(include_text=True)}
            labels = np.array([block.nodes[0].mem_id not in around for block in layout.blocks])
            weights = np.full(len(labels), 0.5 / len(labels))
            features = Features(layout, tree.head)
            fold = 1 + number % (FOLDS - 1)
            site = f"{manual.package} {fold}"
            yield Example(site, fold, features, features.markup(), labels.astype(float), weights)


def _normalized(html: str) -> LexborHTMLParser:
    tree = LexborHTMLParser(html)
    normalize(tree, lambda note: None)
    return tree
