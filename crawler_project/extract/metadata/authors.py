"""Who wrote a page."""

# ruff: noqa: RUF001

import re
from collections.abc import Iterable, Iterator

from selectolax.lexbor import LexborNode

from crawler_project.extract.metadata.dates import find_dates
from crawler_project.extract.metadata.sources import Sources, is_small, listed, names_of, one_line

MAX_AUTHORS, MAX_NAME_LENGTH = 20, 100

_METAS = (
    *("citation_author", "author", "dc.creator", "article:author", "og:article:author"),
    *("parsely-author", "sailthru.author", "byl"),
)
_MARKED = "[itemprop~=author],a[rel~=author]"
_NAMED = "[class*=author i],[class*=byline i]"
_OTHER_PART = re.compile(
    r"bio|desc|avatar|image|img|photo|title|role|job|label|date|social|authori"
)
_BY = re.compile(
    r"(?:(?:(?:written|posted|published|story|words|text) )?by\b:?"
    r"|(?:authors?|autor|auteur|автор|作者) ?[:：]"
    r"|(?:von|par|por|door|di) )\s*",
    re.IGNORECASE,
)
_END_OF_NAME = re.compile(
    r" [|•·/–—-] |[|•·»]|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? $"
    r"| (?:on|in|am|le) |,? (?:updated|published|posted)\b",
    re.I,
)
_NOT_A_NAME = re.compile(
    r"https?:|www\.|^[@/]|\S@\S|[{}<>]|^\W*$|^[\d\W]+$"
    r"|^(?:by|authors?|unknown|null|none|undefined|about"
    r"|(?:about|view|see|more|read|follow|all) .*)$",
    re.IGNORECASE,
)


def read_author(sources: Sources) -> str | None:
    site = next(sources.meta("og:site_name"), "").strip().lower()
    fallback = None
    for written in _candidates(sources):
        names = dict.fromkeys(filter(None, map(_name, written)))
        author = "; ".join(list(names)[:MAX_AUTHORS])
        if author and author.lower() != site:
            return author
        fallback = fallback or author
    return fallback or None


def _candidates(sources: Sources) -> Iterator[Iterable[str]]:
    """Yield the names that each source gives, the best source first."""
    for item in sources.works:
        yield _from_json(sources, item.get("author") or item.get("creator"))
    for name in _METAS:
        yield sources.meta(name)
    for node in sources.near_title(_MARKED):
        if sources.is_in_teaser(node):
            continue
        siblings = (
            node.parent.css(_MARKED)[:MAX_AUTHORS]
            if node.parent and is_small(node.parent)
            else [node]
        )
        yield map(_from_element, siblings)
    for node in sources.near_title(_NAMED):
        is_name = not (_OTHER_PART.search(names_of(node)) or _has_inner_name(node))
        if is_name and not sources.is_in_teaser(node):
            yield [_from_byline(node.text(separator=" "))]
    lines = [line for line, _ in sources.lines_after_title[:8]]
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if re.match("(?:Written |Posted )?[Bb]y\\b", line) and len(line) < MAX_NAME_LENGTH:
            yield [_from_byline(line) or _from_byline(following)]


def _from_json(sources: Sources, value: object) -> Iterator[str]:
    for author in listed(value)[:MAX_AUTHORS]:
        if isinstance(author, dict):
            if "name" not in author and isinstance(key := author.get("@id"), str):
                author = sources.by_id.get(key, author)
            parts = listed(author.get("name")) or [
                author.get("givenName"),
                author.get("familyName"),
            ]
            names = [part for part in parts if isinstance(part, str)]
            yield from names if "name" in author else [" ".join(names)]
        elif isinstance(author, str):
            yield author


def _from_element(node: LexborNode) -> str:
    node = node.css_first("[itemprop~=name]") or node
    return node.attrs.get("content") or _from_byline(node.text(separator=" "))


def _has_inner_name(node: LexborNode) -> bool:
    inner = (each for each in node.css(_NAMED) if each.mem_id != node.mem_id)
    return any(each.text().strip() and not _OTHER_PART.search(names_of(each)) for each in inner)


def _from_byline(text: str) -> str:
    """Return the name in "By Ann Lee | 4 March 2021", or nothing if the text reads as no name."""
    text = one_line(text, 3 * MAX_NAME_LENGTH)
    by = _BY.match(text) or re.search(r"\b[Bb]y:? ", text[:50])
    text = text[by.end() :] if by else text
    text = text[: next(find_dates(text, None), (None,))[0]]
    name = _END_OF_NAME.split(text)[0].replace(" ,", ",")
    words = name.split()
    is_sentence = sum(map(str.islower, words)) > max(1, len(words) // 3)
    return "" if len(words) > 8 or is_sentence or re.search(r"\b[0-9]", name) else name


def _name(written: str) -> str | None:
    name = one_line(written, MAX_NAME_LENGTH + 1)
    name = re.sub(r"^[Bb]y:? | ?[<(]\S+@\S+[>)]", "", name).strip(' ,;:|-"')
    return None if len(name) > MAX_NAME_LENGTH or _NOT_A_NAME.search(name) else name
