"""From links as they are written to the URLs that are requested for them."""

import re
from collections.abc import Iterable
from functools import lru_cache

from crawler_project.rules import urls

# A link from the root, or with a host, in which a URL parser would change nothing: no capital
# in the host, no punycode, port or address, no dot segment, and no character to escape.
_IN_FINAL_FORM = re.compile(
    r"(https?://(?:[a-z0-9]++(?:-[a-z0-9]++)*+\.)++[a-z]++|(?!//))"
    r"(?:/(?!\.|%2[eE])[\w.~!$&()*+,=:@%-]*+)++(\?[\w.~!$&()*+,=:@%/-]*+)?#?",
    re.ASCII,
).fullmatch
_LONGEST_CACHED = 500


def link_target(href: str, base: str, encoding: str = "utf-8") -> str | None:
    """Return what is requested for a link."""
    url = urls.resolve(href, base, encoding)
    return url and urls.without_noise(url)


# The pages of a site share most of their links, so most are parsed only once.
_cached_target = lru_cache(maxsize=16384)(link_target)


def link_targets(hrefs: Iterable[str], base: str, encoding: str = "utf-8") -> dict[str, None]:
    """Return what is requested for each distinct link, in their order.

    `base` is in the form that `urls.resolve` returns.
    """
    origin, folder = urls.origin_of(base), urls.folder_of(base)
    targets: list[str | None] = []
    for href in hrefs:
        # Give the cache only as much of the base as the link can depend on.
        if href.startswith(("/", "https://", "http://")):
            if final := _IN_FINAL_FORM(href):
                url = (href if final[1] else origin + href).removesuffix("#")
                targets.append(urls.without_noise(url) if final[2] else url)
                continue
            needed = origin
        elif href[:1] > "#" and href[0] != "?" and ":" not in href:
            needed = folder
        else:
            needed = base
        resolve = _cached_target if len(href) + len(needed) < _LONGEST_CACHED else link_target
        targets.append(resolve(href, needed, encoding))
    return dict.fromkeys(filter(None, targets))
