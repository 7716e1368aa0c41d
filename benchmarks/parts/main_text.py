"""How well each extractor finds the main text of real pages, and what it loses of a manual."""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean

from benchmarks.markdown import table
from benchmarks.plan import Plan, Result, say
from benchmarks.rig.labelled_pages import LabelledPage, labelled_pages
from benchmarks.rig.manuals import MANUALS, Manual, losses
from benchmarks.rig.processes import Process, finish
from benchmarks.rig.software import PROGRAMS, python_of
from benchmarks.rig.text_scores import Score, page_score, set_f1, without_targets

_OURS = "crawler-project"
_EXTRACTORS = (_OURS, "trafilatura", "rs-trafilatura", "resiliparse")
_PARTS = ("headings", "listings", "tables")
_LONGEST_RUN = 1800
# The libraries get every tenth page of a manual, since they take much longer.
_SAMPLE = 10


def measure(plan: Plan) -> Result:
    result: Result = {"scores": {}, "manuals": {}}
    if plan.pages:
        pages = [page for page in labelled_pages(plan.pages) if page.held_out]
        pages = pages[:: plan.size(1, 10)]
        for name in _EXTRACTORS:
            say(f"main_text: {name} on {len(pages)} held-out pages")
            if texts := list(_extract(name, ((page.url, page.html) for page in pages), plan)):
                result["scores"][name] = _scores(pages, texts)
    for title, manual in MANUALS.items():
        say(f"main_text: the {title} manual")
        paths = manual.paths()[:: plan.size(1, 30)]
        result["manuals"][title] = {
            name: _losses(name, manual, paths if name == _OURS else paths[::_SAMPLE], plan)
            for name in _EXTRACTORS
        }
    return result


def _extract(
    name: str, pages: Iterable[tuple[str, str]], plan: Plan
) -> Iterator[tuple[str, float]]:
    """Yield each page's text and CPU seconds, or nothing if the library cannot be installed."""
    given, taken = plan.scratch / "pages.jsonl", plan.scratch / "texts.jsonl"
    with given.open("w") as lines:
        lines.writelines(f"{json.dumps(page)}\n" for page in pages)
    python = sys.executable if name == _OURS else python_of(name)
    command = [python, PROGRAMS / "text_extractors.py", name, given, taken]
    with Process(name, command, plan.scratch) as process:
        finish([process], _LONGEST_RUN)
    with taken.open() as lines:
        for text, seconds in map(json.loads, lines):
            yield without_targets(text), seconds


def _scores(pages: list[LabelledPage], texts: list[tuple[str, float]]) -> Result:
    groups: dict[tuple[str, str], list[Score]] = defaultdict(list)
    for page, (text, _) in zip(pages, texts, strict=True):
        score = page_score(page.dataset, text, page.text)
        groups[page.dataset, ""].append(score)
        if not page.dataset.startswith(page.type):
            groups[page.dataset, page.type].append(score)
    return {
        "f1": {
            f"{dataset} {kind}".strip() + f" ({len(scores)})": set_f1(dataset, scores)
            for (dataset, kind), scores in sorted(groups.items())
        },
        "cpu": 1000 * fmean(seconds for _, seconds in texts),
    }


def _losses(name: str, manual: Manual, paths: list[Path], plan: Plan) -> Counter[str]:
    pages = [path.read_text(errors="replace") for path in paths]
    texts = _extract(name, (("https://manual.test/a/page.html", html) for html in pages), plan)
    count = Counter[str]()
    for html, (text, _) in zip(pages, texts, strict=False):
        count.update(losses(manual, html, text))
    return count


def render(result: Result) -> str:
    rows = [
        [
            f"{title}, {name}",
            count["pages"],
            *(f"{count.get(f'{part}_lost', 0):,} of {count.get(part, 0):,}" for part in _PARTS),
            int(count["pages_with_navigation"]),
        ]
        for title, counts in result["manuals"].items()
        for name, count in counts.items()
        if count
    ]
    head = ["manual", "pages", *(f"{part} lost" for part in _PARTS), "pages with navigation"]
    return f"{_render_scores(result['scores'])}\n\n{table(head, rows)}"


def _render_scores(scores: Result) -> str:
    if not scores:
        return "F1 was not measured: it needs --pages FOLDER."
    rows = [
        [group, *(f"{each['f1'][group]:.3f}" for each in scores.values())]
        for group in scores[_OURS]["f1"]
    ]
    rows.append(["CPU ms per page", *(each["cpu"] for each in scores.values())])
    return table(["F1 on held-out pages", *scores], rows)
