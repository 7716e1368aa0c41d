"""Images that a script loads late, from a `data-` attribute.

No standard names these attributes, so a value must also look like a URL.
"""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from crawler_project.extract.page import Page
from crawler_project.startup import lazy_pattern

_MEDIA = "img,source,picture,video,audio,amp-img"
_OTHER_ATTRIBUTES = (
    "src srcset original lazy lazy-src lazy-srcset lazy-bg lazy-background lazyload bg bgset bg-set"
    " bg-src bg-image bg-hidpi bg-multi background background-src background-image"
    " background-image-set image image-src img thumb poster"
)
_OTHERS = ",".join(f"[data-{name}]" for name in _OTHER_ATTRIBUTES.split())
_IS_SOURCE = lazy_pattern(r"(?:data|lazy|nitro)-(?:.*-)?(?:lazy)?src(?:-?set)?")
_MAY_BE_SOURCE = lazy_pattern(
    r"data-(?:.*-)?(?:src|lazy|original|bg|background|poster|echo|image|img|thumb|url|retina)"
)
_IS_TEXT = lazy_pattern(r"title|alt|caption|description|meta|sizes|type|link|href")
_IMAGE_FILE = lazy_pattern(r"\.(?:a?png|avif|bmp|gif|ico|jpe?g|jxl|svg|webp)(?:$|[?#&\s,])", re.I)
_PATH = lazy_pattern(r"(?:https?:|\.{0,2})/")
_NO_URL = lazy_pattern(r"[{}<>]|^(?:#|\[|(?:true|false|null|undefined|none)$)")
_CANDIDATE = lazy_pattern(r"[\s,]*+(\S*[^\s,])(?:,|\s([^,]*))?")
_SIZE = lazy_pattern(r"\d{1,9}(?:\.\d{1,9})?")
# These take the place of `src`, whatever that is.
_REPLACEMENTS = ("data-src", "data-lazy-src", "data-original", "data-lazy", "data-echo")
_NO_FILE = ("data:", "about:", "#")
_PLACEHOLDER = lazy_pattern(
    r"(?:blank|placeholder|spacer|lazy|loading|loader|pixel|transparent|1x1)"
    r"[\w-]{0,20}\.(?:gif|png|svg|jpg|webp)"
)


def late_sources(page: Page) -> Iterator[tuple[str, str]]:
    """Yield each attribute's name and value. The value is a URL, a `srcset`, or CSS."""
    for css, is_media in ((_MEDIA, True), (_OTHERS, False)):
        for node in page.css(css):
            yield from _late_attributes(node, is_media)


def in_srcset(srcset: str) -> list[str]:
    return [href for href, _ in _candidates(srcset)]


def image_source(image: LexborNode) -> str | None:
    """Return the URL, as it was written, that an image shows once it has loaded."""
    fallback = None
    for href in _sources_by_preference(image):
        if not is_placeholder(href):
            return href
        if not fallback and not href.startswith(_NO_FILE):
            fallback = href
    return fallback or None


def is_placeholder(href: str) -> bool:
    if not href or href.startswith(_NO_FILE):
        return True
    return bool(_PLACEHOLDER.search(href.rpartition("/")[2].lower()))


def _sources_by_preference(image: LexborNode) -> Iterator[str]:
    attributes = image.attributes
    for name in _REPLACEMENTS:
        if (value := (attributes.get(name) or "").strip()) and _is_source(name, value, True):
            yield value
    if "data-srcset" in attributes:
        yield from _other_sources(image)
    yield (attributes.get("src") or "").strip()
    yield from _other_sources(image)
    # A picture's sources stand before its image, the most general one last.
    source = image.prev if image.parent and image.parent.tag == "picture" else None
    while source is not None and source.tag != "img":
        if source.tag == "source":
            yield from _other_sources(source)
        source = source.prev


def _other_sources(node: LexborNode) -> Iterator[str]:
    srcset = ("srcset", node.attrs.get("srcset") or "")
    for name, value in (*_late_attributes(node, is_media=True), srcset):
        if name.endswith("set"):
            yield max(_candidates(value), key=_size, default=("", ""))[0]
        elif "url(" not in value:
            yield value


def _candidates(srcset: str) -> list[tuple[str, str]]:
    """Return each URL with its width or density."""
    return _CANDIDATE.findall(srcset.rstrip(", \t\r\n"))


def _size(candidate: tuple[str, str]) -> float:
    size = _SIZE.search(candidate[1])
    return float(size[0]) if size else 1


def _late_attributes(node: LexborNode, is_media: bool) -> Iterator[tuple[str, str]]:
    for name, written in node.attributes.items():
        if "-" in name and (value := (written or "").strip()) and _is_source(name, value, is_media):
            yield name, value


def _is_source(name: str, value: str, is_media: bool) -> bool:
    if _NO_URL.search(value):  # such as a placeholder of a script's template
        return False
    if is_media and _IS_SOURCE.fullmatch(name):
        return True
    if not _MAY_BE_SOURCE.match(name) or _IS_TEXT.search(name):
        return False
    if "url(" in value or _IMAGE_FILE.search(value):
        return True
    # A path without a suffix may be a page, unless the element or the name says otherwise.
    is_image = (is_media and "url" not in name) or name.startswith(("data-bg", "data-background"))
    return is_image and bool(_PATH.match(value))
