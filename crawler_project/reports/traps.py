"""The warning `trap`: which links were held back, and how to get them."""

from collections.abc import Iterable

from crawler_project.errors import printable
from crawler_project.model.status import CrawlWarning
from crawler_project.model.traps import HeldPattern
from crawler_project.wording import counted

# The warning names this many patterns, those with the most links first.
PATTERNS_SHOWN = 30

_HELD = "Links that kept leading to nothing new were held back."
_TO_LIFT = (
    "If you want them, repeat the run with --no-trap-guard, and with a --max-pages in case the "
    "site has no end. A crawl that is still running takes `crawler configure --no-trap-guard`. "
    "An --include lifts the guard too, but then only the links that it matches are followed."
)
_REPEATS = "Links that repeat a path segment were cut. If they are real, raise --max-repeats."


def trap_warning(
    patterns: Iterable[HeldPattern], held: int, kept: int, repeats: int
) -> CrawlWarning:
    """Of `held` links, `kept` can be queued again. `repeats` were cut by `--max-repeats`."""
    by_name: dict[str, HeldPattern] = {}
    for each in patterns:
        same = by_name.setdefault(each.name, HeldPattern(each.name, 0, None))
        same.links, same.example = same.links + each.links, same.example or each.example
    shown = sorted(by_name.values(), key=lambda each: -each.links)[:PATTERNS_SHOWN]
    examples = [describe(each) for each in shown]
    if others := held - sum(each.links for each in shown):
        examples.append(f"other patterns: {counted(others, 'links')}")
    if repeats:
        examples.append(f"a repeated path segment: {counted(repeats, 'links')}")
    sentences = [_HELD] * bool(held) + [_TO_LIFT] * bool(kept) + [_REPEATS] * bool(repeats)
    if held > kept:
        sentences.append(
            f"{held - kept} links were not kept. Only a new crawl with --no-trap-guard finds them."
        )
    return CrawlWarning("trap", " ".join(sentences), held + repeats, examples)


def describe(pattern: HeldPattern) -> str:
    text = f"{printable(pattern.name)}: {counted(pattern.links, 'links')}"
    if task := pattern.example:
        text += f", such as {printable(task.url)} at depth {task.depth}"
    return text
