"""Registrable domains, by the public suffix list that ships with tldextract."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from crawler_project.rules import urls

if TYPE_CHECKING:
    from tldextract import TLDExtract


@cache
def suffix_list() -> "TLDExtract":
    """Return the list, set up never to download a newer one."""
    from tldextract import TLDExtract

    return TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)


@lru_cache(maxsize=4096)
def domain_of(hostname: str) -> str:
    """Return the registrable domain of a name. An address or a bare suffix is its own."""
    hostname = hostname.rstrip(".")
    labels = hostname.split(".")
    if len(labels) <= 2 or ":" in hostname or labels[-1].isdigit():
        return hostname
    # The list's default rule: an ending that it does not know is a suffix of one label.
    suffix = suffix_list()(hostname).suffix or labels[-1]
    return ".".join(labels[-suffix.count(".") - 2 :])


@lru_cache(maxsize=4096)
def domain_of_host(host: str) -> str:
    """Like `domain_of`, for a name that may have a port. All its ports are one domain."""
    return domain_of(urls.hostname_of(f"http://{host}/"))
