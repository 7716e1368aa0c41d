"""The folders of a `--state` crawl, which must not depend on where a command is run.

A relative `--markdown` or `--warc` is remembered as the way to it from the state folder. So
it is found from any working folder, and also after both have been moved or copied together.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crawler_project.frontier.crawl import Crawl

_OPTIONS = ("markdown", "warc")


def with_folders(crawl: Crawl, state: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that a command gives, and the crawl's folders as absolute paths."""
    options, stored, state = dict(given), crawl.stored_options(), state.resolve()
    for name in _OPTIONS:
        field = f"{name}_from_state"
        way, folder = crawl.fields(field)[0], given.get(name, stored.get(name, ""))
        if name in given or not way:
            is_relative = folder and not Path(folder).is_absolute()
            # An earlier release stored the path as it was typed, most likely beside the state.
            is_beside = name not in given and (state.parent / folder).is_dir()
            base = state.parent if is_beside and not Path(folder).is_dir() else Path.cwd()
            new_way = os.path.relpath(base / folder, state) if is_relative else ""
            if new_way != way:
                crawl.home.run("set", field, way := new_way)
        if way:
            options[name] = os.path.normpath(state / way)
    return options
