"""What a page or a style sheet needs in order to be shown."""

import re
from collections.abc import Iterator

from crawler_project.extract.lazy_images import in_srcset, late_sources
from crawler_project.extract.page import Page

_SOURCES = "img,script,source,video,audio,track,embed,input[type=image i]"
_ATTRIBUTES = (
    (_SOURCES, "src"),
    ("video", "poster"),
    ("object", "data"),
    ("body,table,td,th", "background"),
    ("image,use", "href"),
    ("image,use", "xlink:href"),
)
_LINK_RELATIONS = {"stylesheet", "icon", "apple-touch-icon", "manifest", "preload", "modulepreload"}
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
    """Yield each asset's URL as it was written. What `noscript` holds is among them."""
    for elements, attribute in _ATTRIBUTES:
        for node in page.css(elements):
            if (href := node.attrs.get(attribute)) and not href.startswith("#"):
                yield href
    for node in page.css("link[rel]"):
        if _LINK_RELATIONS.intersection((node.attrs.get("rel") or "").lower().split()):
            if href := node.attrs.get("href"):
                yield href
            yield from in_srcset(node.attrs.get("imagesrcset") or "")
    for node in page.css("img[srcset],source[srcset]"):
        yield from in_srcset(node.attrs.get("srcset") or "")
    for node in page.css("style"):
        yield from in_style(node.text())
    for node in page.css("[style]"):
        yield from in_style(node.attrs.get("style") or "")


def loaded_late(page: Page) -> Iterator[str]:
    """Yield the URL of each image that a script would load, as it was written."""
    for name, value in late_sources(page):
        if "url(" in value:
            yield from in_style(value)
        elif name.endswith("set"):
            yield from in_srcset(value)
        else:
            yield value
