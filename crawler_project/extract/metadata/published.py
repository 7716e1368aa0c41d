"""When a page was first published. No date is better than that of a change or of another page."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from selectolax.lexbor import LexborNode

from crawler_project.extract.metadata.dates import find_dates, parse_date, parse_partial_date
from crawler_project.extract.metadata.sources import Sources, ancestors, is_small, names_of

_METAS = (
    *("article:published_time", "og:article:published_time", "og:published_time"),
    *("article:published", "article.published", "datepublished", "published_time", "published"),
    *("pubdate", "publishdate", "publish_date", "publish-date", "published_date", "published-date"),
    *("publication_date", "publisheddate", "parsely-pub-date"),
)
_CATALOGUE_METAS = (
    *("citation_publication_date", "citation_date", "citation_online_date"),
    *("prism.publicationdate", "dc.issued", "dc.date.issued", "dc.created", "dc.date.created"),
)
# These may also be the date of a change.
_VAGUE_METAS = ("dc.date", "date", "sailthru.date")
_MODIFIED_METAS = ("article:modified_time", "og:updated_time", "dc.modified", "last-modified")
_DATED = "time,[class*=date i],[class*=publish],[class*=posted],[class*=byline],[class*=meta]"

_PUBLISHED = re.compile(
    r"publi|posted|written|created|veröffentlicht|erstellt|pubblicat|gepubliceerd"
    r"|opublikowan|опубликован|发布|發布|公開|投稿|입력|등록",
    re.IGNORECASE,
)
_OTHER_DATE = re.compile(
    r"updat|modif|edited|revis|reviewed|changed|aktualis|geändert|mis à jour|actualiz|atualiz"
    r"|aggiorn|bijgewerkt|обновл|更新|수정|today|current|clock|heute|joined|since|expir|until"
    r"|compile|build|event|start|deadline|deliver|effective|accessed|retrieved",
    re.IGNORECASE,
)
_DATE_IN_PATH = re.compile(r"/([12][0-9]{3}/[0-9]{1,2}/[0-9]{1,2})/[^/?#]")
_MARGINS = ("header", "footer", "masthead")


def read_published(sources: Sources, language: str | None) -> str | None:
    stated = chain(
        sources.texts("datePublished"),
        sources.meta(*_METAS, *_CATALOGUE_METAS),
        _microdata(sources),
    )
    found = chain(
        (parse_date(each, language) for each in stated),
        map(parse_partial_date, sources.meta(*_CATALOGUE_METAS)),
        (parse_date(each, language) for each in sources.texts("dateCreated")),
        (parse_date(each, language) for each in sources.texts("uploadDate")),
        _unless_modified(sources, language),
        _in_url(sources),
    )
    return next(filter(None, found), None)


def _unless_modified(sources: Sources, language: str | None) -> Iterator[str | None]:
    """Yield the dates that do not say what they are, unless the page says it changed then."""
    changes = chain(sources.meta(*_MODIFIED_METAS), sources.texts("dateModified"))
    modified = {parse_date(each, language) for each in changes}
    vague = (parse_date(each, language) for each in sources.meta(*_VAGUE_METAS))
    for day in chain(_shown(sources, language), _after_title(sources, language), vague):
        if day not in modified:
            yield day


def _in_url(sources: Sources) -> Iterator[str | None]:
    for url in sources.meta("og:url"):
        if found := _DATE_IN_PATH.search(url[:2000]):
            yield parse_date(found[1], None)


def _microdata(sources: Sources) -> Iterator[str]:
    for node in sources.near_title("[itemprop~=datePublished],[property$=datePublished]"):
        yield node.attrs.get("content") or node.attrs.get("datetime") or node.text()


def _shown(sources: Sources, language: str | None) -> Iterator[str]:
    """Yield the date of the first element that shows one, unless the page is a list of such."""
    found: list[tuple[str, str]] = []
    for node in sources.near_title(_DATED):
        if (day := _date_of(node, language)) and not sources.is_in_teaser(node):
            found.append((day, f"{node.tag} {node.attrs.get('class')}"))
            if len(found) == 12:
                break
    if found:
        day, look = found[0]
        days = {other[:10] for other, its_look in found if its_look == look}
        # A list of articles starts with the newest, and a discussion with the oldest.
        if len(days) < 3 or day[:10] == min(days):
            yield day


def _date_of(node: LexborNode, language: str | None) -> str | None:
    text = " ".join(node.text(separator=" ")[:1000].split())
    written = node.attrs.sget("datetime")
    dates = [] if written else list(islice(find_dates(text[:200], language), 3))
    if not (written or dates):
        return None
    if _is_named_otherwise(node):
        return None
    before = _text_before(node)
    if written:
        label = before + re.split("[0-9]", text)[0]
        return None if _is_other_date(label) else parse_date(written, language)
    return next((day for start, _, day in dates if not _is_other_date(before + text[:start])), None)


def _is_named_otherwise(node: LexborNode) -> bool:
    names = f"{names_of(node)} {node.attrs.sget('itemprop')}"
    if _PUBLISHED.search(names) or "pubdate" in node.attrs:
        return False
    around = " ".join(map(names_of, islice(ancestors(node.parent), 1)))
    return bool(_OTHER_DATE.search(f"{names} {around}")) or _is_in_site_margin(node)


def _is_in_site_margin(node: LexborNode) -> bool:
    """A date in the site's header or footer is today's, or that of the last build."""
    path = list(islice(ancestors(node), 25))
    tags = {each.tag for each in path}
    if not tags.isdisjoint(("article", "main")):
        return False
    margins = (each for each in path if each.tag in _MARGINS or each.id in _MARGINS)
    return any(not each.css_first("h1") or each.css_first("nav") for each in margins)


def _text_before(node: LexborNode) -> str:
    for each in islice(ancestors(node), 3):
        sibling = each.prev
        for _ in range(3):
            if sibling is None:
                break
            if is_small(sibling) and (text := sibling.text().strip()):
                return f"{text[-40:]} "
            sibling = sibling.prev
    return ""


def _is_other_date(before: str) -> bool:
    """Whether the words before a date make it that of a change, an event or the like."""
    label = re.split("[0-9]{4}", before[-30:])[-1]
    other = [each.start() for each in _OTHER_DATE.finditer(label)]
    return bool(other) and not _PUBLISHED.search(label, other[-1])


def _may_be_own(sources: Sources, node: LexborNode) -> bool:
    is_own = sources.is_about_page(node) and not sources.is_in_teaser(node)
    return is_own and not _is_named_otherwise(node)


def _after_title(sources: Sources, language: str | None) -> Iterator[str]:
    """Yield a date that stands right under the title, alone or in a byline."""
    before = ""
    for line, node in sources.lines_after_title:
        for start, end, day in find_dates(line, language) if len(line) < 100 else ():
            label = before + line[:start]
            is_byline = _PUBLISHED.search(label[-40:]) or re.match(r"(?i)by\b", line)
            is_alone = end - start > len(line) - 12
            if (is_byline or is_alone) and not _is_other_date(label) and _may_be_own(sources, node):
                yield day
        before = f"{line} "
