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
from crawler_project.rules.url_patterns import SHORT_HASH, Kind, Link, is_opaque

_MOST_PHRASES = 64
_MOST_FIGURES, _MOST_IMAGES = 16, 8
# Beside its referrer, a variant must have a sentence's worth of new text. Others need a few words.
_WEIGHT_OF_A_LETTER = {Kind.VARIANT: 1, Kind.STEP: 8, Kind.LISTED: 8}
_WEIGHT_OF_A_FIGURE = 10
# A page with this many links that build on its own address is a view of a list, not an entry.
_FURTHER_LINKS = 4
_LONGEST_HEADING, _LONGEST_MONTH = 80, 10
_NEXT_TO_NO_TEXT = 200
_PICTURE_FILE = re.compile(r"\.(?:gif|png|jpe?g|webp|avif|svg)$", re.IGNORECASE)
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
        phrases = {zlib.crc32(phrase, seed): phrase for phrase in content.phrases()}
        seen.marks |= _weights(link, phrases, previous)
        if page:
            pieces = _pieces(link, page, content, previous)
            seen.marks |= {hash_of(piece, seed): weight for piece, weight in pieces}
            seen.names += [hash_of(name, seed) for name in _shown_names(link, content)]
            if _is_entry(link, page, content) and not (record.other_canonical or record.noindex):
                seen.marks[hash_of(_wording(link, content, phrases), seed)] = ENOUGH
        if link.kind is Kind.LISTED and (identity := _identity(link, content)):
            seen.marks[hash_of(identity, seed)] = ENOUGH
    elif reply.header("content-length") or not _ARCHIVE_TYPE.fullmatch(kind):
        # An archive of no known length is packed on request, from what other pages show.
        seen.marks[hash_of(record.sha256 or record.url, seed)] = ENOUGH
    return seen


def _weights(link: Link, phrases: dict[int, bytes], previous: Layout) -> dict[int, int]:
    """Return the weights of the longest phrases, which stand for all of the text."""
    own = sorted([(-len(phrases[key]), key) for key in phrases.keys() - previous.phrases])
    previous.phrases = frozenset(phrases)
    longest = {key: phrases[key] for _, key in own[:_MOST_PHRASES]}
    if link.kind is Kind.VARIANT:
        longest = _without_echoes(link, longest)
    weight = _WEIGHT_OF_A_LETTER[link.kind]
    return {key: min(len(phrase) * weight, ENOUGH) for key, phrase in longest.items()}


def _without_echoes(link: Link, phrases: dict[int, bytes]) -> dict[int, bytes]:
    """Leave out the headings that repeat the address, as "Pages that link to TITLE" does."""
    values = (re.sub("[-_]", "", value) for value in link.address.values)
    subjects = [part for value in values for part in phrases_in(value) if len(part) > 4]
    return {
        key: phrase
        for key, phrase in phrases.items()
        if len(phrase) > _LONGEST_HEADING or not any(each in phrase for each in subjects)
    }


def _is_entry(link: Link, page: Page, content: Content) -> bool:
    """Whether a variant is one of the things that its referrer lists, as ?id=7 is.

    A filter's address looks the same. But its page has links that keep the filter and add more.
    """
    if link.kind is not Kind.VARIANT or not link.adds_only_an_id or link.may_renew_a_session:
        return False
    ids = [token[:SHORT_HASH] for token in link.own_tokens if is_opaque(token)]
    if len(link.address.id_keys) > 1 or any(each in content.text.lower() for each in ids):
        return False  # it is told from the others by its name
    return link.count_further(page.links) < _FURTHER_LINKS


def _wording(link: Link, content: Content, phrases: dict[int, bytes]) -> str:
    """Return what stands for all phrases together. An entry may show only what its list did."""
    own = _without_echoes(link, phrases)
    if link.has_date:  # leave out the names of days and months
        heading = phrases_in(content.title)
        own = {k: v for k, v in own.items() if len(v) > _LONGEST_MONTH and v not in heading}
    return f"phrases {sum(own)}"


def _pieces(
    link: Link, page: Page, content: Content, previous: Layout
) -> Iterator[tuple[str, int]]:
    for figure in sorted(content.figures(), key=hash_of)[:_MOST_FIGURES]:
        yield f"figure {figure}", _WEIGHT_OF_A_FIGURE
    images = {hash_of(source): source for source in content.images}
    own = [source for key, source in images.items() if key not in previous.images]
    previous.images = frozenset(images)
    addresses = " ".join([page.url, *page.links]) if own else ""
    for source in own[:_MOST_IMAGES]:
        yield f"image {_without_tokens(source, link, addresses)}", ENOUGH


def _without_tokens(source: str, link: Link, addresses: str) -> str:
    """Return a picture's address without what may be a session ID, a signature or a time.

    A hash may also be all that names the picture. Unlike a session ID, it is in few `addresses`.
    """
    path, _, query = source.partition("?")
    *folders, name = path.split("/")
    pairs = query.split("&")
    may_have_hash = not (link.is_action or link.has_date)

    def is_kept(part: str, may_be_name: bool) -> bool:
        if not is_opaque(part):
            return True
        return may_be_name and not part.isdigit() and addresses.count(part) < 2

    folders = [each for each in folders if is_kept(each, may_have_hash)]
    may_have_hash &= len(pairs) == 1 and not _PICTURE_FILE.search(name)
    pairs = [each for each in pairs if is_kept(each.rpartition("=")[2], may_have_hash)]
    return " ".join([*folders, name, *pairs])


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
