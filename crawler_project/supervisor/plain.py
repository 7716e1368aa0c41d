"""Shortcuts for a worker that will run no code of the user's, so that nothing can miss them."""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping, MutableMapping
from importlib import import_module
from types import SimpleNamespace
from typing import Any

OWN_SETTINGS = "crawler_project.settings"


def is_plain(spider: str | None, settings: Mapping[str, object]) -> bool:
    """Almost any setting can name a class, so only the one of `--concurrency` is let pass."""
    has_project = os.environ.get("SCRAPY_SETTINGS_MODULE", OWN_SETTINGS) != OWN_SETTINGS
    return not (spider or has_project or settings.keys() - {"CONCURRENT_REQUESTS"})


def import_libraries() -> None:
    """Import the libraries without the slow parts that only a user's code could need."""
    # aiohttp reads all certificates into two TLS contexts. Our client always brings its own.
    with _replaced(os.environ, "SSL_CERT_FILE", os.devnull):
        import_module("aiohttp")
    # Twisted imports pyOpenSSL if it is installed, but no connection here is Twisted's.
    with _replaced(sys.modules, "OpenSSL", None):
        import_module("twisted.internet.asyncioreactor")
    # Scrapy imports it too, to log its version. With LOG_VERSIONS empty, it never does that.
    with _replaced(sys.modules, "scrapy.utils.versions", SimpleNamespace(get_versions=_versions)):
        import_module("scrapy.crawler")
    # itemadapter imports pydantic if it is installed. The only items here are dicts.
    with _replaced(sys.modules, "pydantic", None):
        import_module("itemadapter")


def _versions(*arguments: object) -> object:
    return import_module("scrapy.utils.versions").get_versions(*arguments)


@contextlib.contextmanager
def _replaced(mapping: MutableMapping[str, Any], key: str, value: object) -> Iterator[None]:
    before = {key: mapping[key]} if key in mapping else {}
    mapping[key] = value
    try:
        yield
    finally:
        del mapping[key]
        mapping.update(before)
