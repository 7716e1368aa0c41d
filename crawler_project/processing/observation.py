"""From a response to the trap guard's observation: the pieces that would make it fruitful."""

import re
import zlib
from collections.abc import Iterator

from crawler_project.extract.content import Content, phrases_in
from crawler_project.extract.page import Page, media_type
from crawler_project.model.http import Reply
from crawler_project.model.record import Record
from crawler_project.model.traps import Layout, Observation
from crawler_project.rules import traps
from crawler_project.rules.traps import ENOUGH, hash_of
from crawler_project.rules.url_patterns import Kind, Link, is_opaque

_MOST_PHRASES = 64
_MOST_FIGURES, _MOST_IMAGES = 16, 8
# Beside its referrer, a variant must have a sentence's worth of new text. Others need a few words.
_WEIGHT_OF_A_LETTER = {Kind.VARIANT: 1, Kind.STEP: 8, Kind.LISTED: 8}
_WEIGHT_OF_A_FIGURE = 10
_LONGEST_HEADING = 80
_NEXT_TO_NO_TEXT = 200
_TEXT_TYPE = re.compile(r"text/.*|.*(?:json|xml|javascript)")
_ARCHIVE_TYPE = re.compile(r"application/(?:x-)?(?:g?zip|tar|bzip2?|xz|zstd|lzip|7z-compressed)")


def observe(
    link: Link, record: Record, reply: Reply, page: Page | None, previous: Layout, seed: int
) -> Observation | None:
    """Return None for a response that says nothing of its pattern.

    `seed` stands for the host. `previous` is changed to what this response shows.
    """
    if not record.ok and link.kind is Kind.LISTED:
        return None  # a list of broken links may have good ones further down
    seen = Observation(traps.id_of(link.kind, link.pattern))
    seen.cost, seen.sibling_cost = traps.costs(link)
    seen.sibling_mark = hash_of(seen.pattern + link.referrer.target, seed)
    if not record.ok:
        return seen
    seen.names = [hash_of(name, seed) for name in link.names_in_path()]
    seen.parent_mark = traps.parent_mark_for(link, seed)
    if page and link.kind is not Kind.STEP:
        seen.own_mark = traps.parent_mark(link.address, seed)
    # A file that is made from a page, such as its export, does not make that page worth more.
    if page or link.kind is Kind.LISTED:
        seen.credits = traps.referrer_ids(link)
        seen.credit_mark = hash_of(link.referrer.target, seed)
    kind = media_type(reply.header("content-type"))
    if page or _TEXT_TYPE.fullmatch(kind):
        content = Content.of_page(page) if page else Content.of_text(reply.body)
        seen.marks |= _phrases(link, content, previous, seed)
        if page:
            seen.marks |= {hash_of(piece, seed): n for piece, n in _pieces(content, previous)}
            seen.names += [hash_of(name, seed) for name in _shown_names(link, content)]
        if link.kind is Kind.LISTED and (identity := _identity(link, content)):
            seen.marks[hash_of(identity, seed)] = ENOUGH
    elif reply.header("content-length") or not _ARCHIVE_TYPE.fullmatch(kind):
        # An archive of no known length is packed on request, from what other pages show.
        seen.marks[hash_of(record.sha256 or record.url, seed)] = ENOUGH
    return seen


def _phrases(link: Link, content: Content, previous: Layout, seed: int) -> dict[int, int]:
    """Return the weights of the longest phrases, which stand for all of the text."""
    phrases = {zlib.crc32(phrase, seed): phrase for phrase in content.phrases()}
    own = sorted([(-len(phrases[key]), key) for key in phrases.keys() - previous.phrases])
    previous.phrases = frozenset(phrases)
    own = own[:_MOST_PHRASES]
    if link.kind is Kind.VARIANT:  # leave out the likes of "Pages that link to TITLE"
        values = (re.sub("[-_]", "", value) for value in link.address.values)
        subjects = [part for value in values for part in phrases_in(value) if len(part) > 4]
        own = [
            (length, key)
            for length, key in own
            if -length > _LONGEST_HEADING or not any(each in phrases[key] for each in subjects)
        ]
    weight = _WEIGHT_OF_A_LETTER[link.kind]
    return {key: min(-length * weight, ENOUGH) for length, key in own}


def _pieces(content: Content, previous: Layout) -> Iterator[tuple[str, int]]:
    for figure in sorted(content.figures(), key=hash_of)[:_MOST_FIGURES]:
        yield f"figure {figure}", _WEIGHT_OF_A_FIGURE
    images = {hash_of(source): source for source in content.images}
    own = [source for key, source in images.items() if key not in previous.images]
    previous.images = frozenset(images)
    for source in own[:_MOST_IMAGES]:
        yield f"image {_without_tokens(source)}", ENOUGH


def _without_tokens(source: str) -> str:
    """Return a picture's address without what may be a session ID or a time."""
    path, _, query = source.partition("?")
    *folders, name = path.split("/")
    pairs = [pair for pair in query.split("&") if not is_opaque(pair.rpartition("=")[2])]
    return " ".join([*(each for each in folders if not is_opaque(each)), name, *pairs])


def _shown_names(link: Link, content: Content) -> Iterator[str]:
    names = link.names_in_query()
    text = content.text.lower() if names else ""
    for token, name in names.items():
        # Not as a part of the page's own address, which some pages print.
        if re.search(rf"{token}(?<![\w=]{token})(?![^\W_])", text):
            yield name


def _identity(link: Link, content: Content) -> str:
    """Return what tells a thin page that is listed from the others of its site, if anything."""
    ids = list(filter(is_opaque, link.own_tokens))
    if link.has_date or (ids and link.address.pairs and ids[0] in content.text.lower()):
        return ""  # a date tells nothing, and an ID that it shows is its name
    if link.may_renew_a_session or (link.is_refinement and link.address.keys == link.referrer.keys):
        return f"title {content.title}"  # its text may differ by a clock alone
    if content.title or len(content.text) > _NEXT_TO_NO_TEXT:
        return f"text {content.text}"
    return f"address {link.address.target}"
