"""Which edits to real pages the marks notice, and what a mark costs.

Each edit changes one digit or one word in a text node. The node is inside the main text if its
words stand in the labelled text and in no other node; it is outside if no run of them stands there.
"""

import random
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from statistics import mean, median

from selectolax.lexbor import LexborHTMLParser, LexborNode

from benchmarks.markdown import table
from benchmarks.plan import Plan, Result
from benchmarks.rig.labelled_pages import LabelledPage, labelled_pages
from crawler_project.extract.markdown import page_markdown
from crawler_project.extract.marks import page_mark, text_mark
from crawler_project.extract.page import Page
from crawler_project.rules import urls
from crawler_project.rules.changes import same_mark

NOW = datetime(2026, 3, 4, 5, 6, 7, tzinfo=UTC)
EDITS = {
    "digit": "A digit of the main text: noticed",
    "word": "A word of the main text: noticed",
    "outside": "A word outside the main text: ignored",
}
_UNSEEN = {"script", "style", "noscript", "template", "svg", "textarea", "option"}
_DIGIT, _WORD = re.compile(r"[0-9]"), re.compile(r"[^\W\d_]{3,}")


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _candidates(tree: LexborHTMLParser, labelled: str) -> dict[str, list[tuple[LexborNode, str]]]:
    main = f" {' '.join(_words(labelled))} "
    nodes = [
        (node, node.text_content)
        for node in tree.body.traverse(include_text=True)
        if node.is_text_node and node.parent.tag not in _UNSEEN
    ]
    copies = Counter(" ".join(_words(text)) for _, text in nodes)
    found = defaultdict(list)
    for node, text in nodes:
        words = _words(text)
        run = " ".join(words)
        if len(words) >= 2 and len(run) >= 5 and copies[run] == 1 and f" {run} " in main:
            for kind, pattern in ("digit", _DIGIT), ("word", _WORD):
                if pattern.search(text):
                    found[kind].append((node, text))
        elif len(words) >= 2 and _WORD.search(text):
            runs = (" ".join(words[at : at + 4]) for at in range(max(1, len(words) - 3)))
            if not any(each in main for each in runs):
                found["outside"].append((node, text))
    return found


def edited(page: LabelledPage) -> Iterator[tuple[str, str, str]]:
    """Yield the kind of each edit, the node's new text, and the page. The first is no edit."""
    tree, chance = LexborHTMLParser(page.html), random.Random(page.id)
    if tree.body is None:
        return
    yield "none", "", tree.html
    for kind in EDITS:
        copy = LexborHTMLParser(page.html)
        if nodes := _candidates(copy, page.text)[kind]:
            node, text = chance.choice(nodes)
            part = chance.choice([*(_DIGIT if kind == "digit" else _WORD).finditer(text)])
            new = str((int(part[0]) + 1) % 10) if kind == "digit" else "kiln"
            text = text[: part.start()] + new + text[part.end() :]
            node.replace_with(text)
            yield kind, text, copy.html


def _marks(url: str, html: str) -> dict[str, tuple[str, float]]:
    """Return each mark, with its CPU time."""
    body, kind = html.encode(errors="replace"), "text/html; charset=utf-8"
    url = urls.parse(url)
    page = Page(url, body, kind)
    markdown = page_markdown(page.tree, url, page.title, lambda _: None)
    marks = {}
    for name, mark, source in (
        ("page", page_mark, Page(url, body, kind)),
        ("text", text_mark, markdown),
    ):
        began = time.process_time()
        marks[name] = mark(source, NOW), time.process_time() - began
    return marks


def measure(plan: Plan) -> Result:
    if plan.pages is None:
        return {}
    right, costs = defaultdict(list), defaultdict(list)
    pages = (page for page in labelled_pages(plan.pages) if page.held_out)
    for page in islice(pages, plan.size(None, 10)):
        for kind, _, html in edited(page):
            marks = _marks(page.url, html)
            if kind == "none":
                before = marks
            for name, (mark, seconds) in marks.items():
                if kind == "none":
                    costs[name].append(1000 * seconds)
                else:
                    is_same = same_mark(before[name][0], mark)
                    right[f"{name} {kind}"].append(is_same == (kind == "outside"))
    return {
        "right": {name: [sum(each), len(each)] for name, each in right.items()},
        "ms": {name: [median(each), mean(each)] for name, each in costs.items()},
    }


def render(result: Result) -> str:
    if "right" not in result:
        return "Not measured: this part needs `--pages FOLDER`."
    names = ("page", "text")
    rows = [
        [label, *("{} of {}".format(*result["right"][f"{name} {kind}"]) for name in names)]
        for kind, label in EDITS.items()
    ]
    for at, label in enumerate(("CPU ms, median", "CPU ms, mean")):
        rows.append([label, *(result["ms"][name][at] for name in names)])
    return table(["", "Mark of the page", "Mark of the Markdown"], rows)
