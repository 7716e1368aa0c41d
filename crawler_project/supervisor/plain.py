"""Shortcuts for a worker that will run no code of the user's, so that nothing can miss them."""

import os
import sys
from collections.abc import Mapping
from importlib import import_module

OWN_SETTINGS = "crawler_project.settings"


def is_plain(spider: str | None, settings: Mapping[str, object]) -> bool:
    """Almost any setting can name a class, so only the one of `--concurrency` is let pass."""
    has_project = os.environ.get("SCRAPY_SETTINGS_MODULE", OWN_SETTINGS) != OWN_SETTINGS
    return not (spider or has_project or settings.keys() - {"CONCURRENT_REQUESTS"})


def import_libraries() -> None:
    """Import two libraries without the parts that are slowest to load."""
    # aiohttp reads all certificates into two TLS contexts. Our client always brings its own.
    named = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    try:
        import_module("aiohttp")
    finally:
        del os.environ["SSL_CERT_FILE"]
        os.environ.update({} if named is None else {"SSL_CERT_FILE": named})

    # itemadapter imports pydantic if it is installed. The only items here are dicts.
    import_module("scrapy")
    if "pydantic" not in sys.modules:
        sys.modules["pydantic"] = None  # type: ignore[assignment]
        try:
            import_module("itemadapter")
        finally:
            del sys.modules["pydantic"]
