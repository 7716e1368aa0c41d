"""Images that a script loads late, from a `data-` attribute.

No standard names these attributes, so a value must also look like a URL.
"""

import re
from collections.abc import Iterator

from crawler_project.extract.page import Page

_MEDIA = "img,source,picture,video,audio,amp-img"
_OTHER_ATTRIBUTES = (
    "src srcset original lazy lazy-src lazy-srcset lazy-bg lazy-background lazyload bg bgset bg-set"
    " bg-src bg-image bg-hidpi bg-multi background background-src background-image"
    " background-image-set image image-src img thumb poster"
)
_OTHERS = ",".join(f"[data-{name}]" for name in _OTHER_ATTRIBUTES.split())
_IS_SOURCE = re.compile(r"(?:data|lazy|nitro)-(?:.*-)?(?:lazy)?src(?:-?set)?")
_MAY_BE_SOURCE = re.compile(
    r"data-(?:.*-)?(?:src|lazy|original|bg|background|poster|echo|image|img|thumb|url|retina)"
)
_IS_TEXT = re.compile(r"title|alt|caption|description|meta|sizes|type|link|href")
_IMAGE_FILE = re.compile(r"\.(?:a?png|avif|bmp|gif|ico|jpe?g|jxl|svg|webp)(?:$|[?#&\s,])", re.I)
_PATH = re.compile(r"(?:https?:|\.{0,2})/")
_NO_URL = re.compile(r"[{}<>]|^(?:#|\[|(?:true|false|null|undefined|none)$)")


def late_sources(page: Page) -> Iterator[tuple[str, str]]:
    """Yield each attribute's name and value. The value is a URL, a `srcset`, or CSS."""
    for css, is_media in ((_MEDIA, True), (_OTHERS, False)):
        for node in page.css(css):
            for name, written in node.attributes.items():
                value = (written or "").strip()
                if value and "-" in name and _is_source(name, value, is_media):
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
