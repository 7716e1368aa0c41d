"""What a page or a style sheet needs in order to be shown."""

import re
from collections.abc import Iterator

from crawler_project.extract.page import Page

_SOURCES = "img,script,source,video,audio,track,embed,input[type=image i]"
_ATTRIBUTES = (
    (_SOURCES, "src"),
    ("video", "poster"),
    ("object", "data"),
    ("body,table,td,th", "background"),
    ("image,use", "href"),
)
_LINK_RELATIONS = {"stylesheet", "icon", "apple-touch-icon", "manifest", "preload", "modulepreload"}
_CANDIDATE = re.compile(r"[\s,]*(\S*[^\s,])(?:,|\s[^,]*)?")
_CSS_TOKEN = re.compile(
    r"""/\*.*?(?:\*/|\Z)
      | (?:url\(|@import)\s*(?:"([^"\n]*)|'([^'\n]*))["']?
      | url\(\s*([^\s"'()]+)
      | "[^"\n]*"? | '[^'\n]*'?""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


def in_style(css: str) -> Iterator[str]:
    """Yield each `url()` and `@import`, passing over comments and other strings."""
    for match in _CSS_TOKEN.finditer(css):
        if (href := match[1] or match[2] or match[3]) and not href.startswith("#"):
            yield href


def in_page(page: Page) -> Iterator[str]:
    """Yield each asset's URL as it was written."""
    for elements, attribute in _ATTRIBUTES:
        for node in page.tree.css(elements):
            if (href := node.attrs.get(attribute)) and not href.startswith("#"):
                yield href
    for node in page.tree.css("link[href]"):
        if _LINK_RELATIONS.intersection((node.attrs.get("rel") or "").lower().split()):
            yield node.attrs.get("href") or ""
    for node in page.tree.css("img[srcset],source[srcset]"):
        yield from _CANDIDATE.findall((node.attrs.get("srcset") or "").rstrip(", \t\r\n"))
    for node in page.tree.css("style"):
        yield from in_style(node.text())
    for node in page.tree.css("[style]"):
        yield from in_style(node.attrs.get("style") or "")
