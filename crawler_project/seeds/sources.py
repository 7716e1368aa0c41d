"""The producer's sources of tasks: ranges of IDs, a file of IDs, or a user's generator."""

import importlib
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote

from crawler_project.errors import CrawlError, UsageError, printable
from crawler_project.model.task import Task
from crawler_project.rules import urls
from crawler_project.seeds.files import MAX_LINE_LENGTH
from crawler_project.seeds.syntax import BadSeed, Seed, parse_seed
from crawler_project.seeds.textfile import read_lines

_RANGES = re.compile(r"\d{1,18}(-\d{1,18})?(,\d{1,18}(-\d{1,18})?)*", re.ASCII)
# Replaces {id} while the template is parsed as a URL.
_PLACEHOLDER = "0id0mark0"

# Yields a source's items, after skipping the given number of them.
Items = Callable[[int], Iterator[str]]


def load(path: str) -> Any:
    """Import `module:name`, from the current folder too."""
    module, _, name = path.replace(":", ".").rpartition(".")
    if "" not in sys.path:
        sys.path.append("")
    try:
        return getattr(importlib.import_module(module.removesuffix(".py")), name)
    except Exception as error:
        raise UsageError(f"Cannot load {printable(path)}: {printable(str(error))}") from None


@dataclass(frozen=True)
class Source:
    # The arguments of `crawler produce` that make it. Its cursor is stored under these.
    label: str
    items: Items
    template: Seed | None

    def task_for(self, item: str) -> tuple[Seed, Task]:
        """Raise BadSeed if the item makes no URL."""
        if self.template is None:
            seed = parse_seed(item)
            return seed, Task(seed.url)
        name = quote(item, safe="", errors="replace")
        written = self.template.url.replace("{id}", name)
        if (url := urls.resolve(written)) is None:
            raise BadSeed("it does not make a valid URL")
        task = Task(url, template=(self.template.url, name) if url == written else None)
        return Seed(url, self.template.userinfo), task


def open_source(template: str | None, ids: str | None, generator: str | None) -> Source | None:
    if ids and generator:
        raise UsageError("Give --ids or --generator, not both.")
    if ids and not template:
        raise UsageError("--ids needs a --template, such as 'https://example.com/user/{id}'.")
    if template and not (ids or generator):
        raise UsageError("--template needs --ids or --generator.")
    if generator:
        flag, value, items = "--generator", generator, _generated(generator)
    elif ids:
        flag, value, items = (
            "--ids",
            ids,
            _ranges(ids) if _RANGES.fullmatch(ids) else _file(Path(ids)),
        )
    else:
        return None
    seed = _template(template) if template else None
    words = [*(("--template", seed.url) if seed else ()), flag, value]
    return Source(shlex.join(words), items, seed)


def _template(text: str) -> Seed:
    if "{id}" not in text.partition("#")[0]:
        raise UsageError("--template must have {id} in it.")
    try:
        seed = parse_seed(text.replace("{id}", _PLACEHOLDER))
    except BadSeed as error:
        raise UsageError(f"--template cannot be used: {error}.") from None
    return Seed(seed.url.replace(_PLACEHOLDER, "{id}"), seed.userinfo)


def _ranges(text: str) -> Items:
    spans = []
    for part in text.split(","):
        first, _, last = part.partition("-")
        if int(last or first) < int(first):
            raise UsageError(f"--ids {part} runs backwards.")
        width = len(first) if first.startswith("0") else 0  # 001-100 keeps its zeros
        spans.append((range(int(first), int(last or first) + 1), width))

    def items(skip: int) -> Iterator[str]:
        for numbers, width in spans:
            yield from (str(number).zfill(width) for number in numbers[skip:])
            skip = max(0, skip - len(numbers))

    return items


def _file(path: Path) -> Items:
    if not path.is_file():
        raise UsageError(
            f"--ids {printable(str(path))} is neither a range, such as 1-5000, nor a file."
        )

    def ids() -> Iterator[str]:
        with path.open("rb") as stream:
            for line in read_lines(stream, printable(str(path)), MAX_LINE_LENGTH):
                text = line.strip().strip("\"'")
                if text and not text.startswith("#"):
                    yield text

    return lambda skip: islice(ids(), skip, None)


def _generated(path: str) -> Items:
    function = load(path)

    def items(skip: int) -> Iterator[str]:
        try:
            yield from map(str, islice(function(), skip, None))
        except Exception as error:
            raise CrawlError(
                f"{path} raised {printable(repr(error))}. Its cursor is kept."
            ) from None

    return items
