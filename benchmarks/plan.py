"""What a run was asked to do, and where it keeps its files."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Result = dict[str, Any]

ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / ".bench"


class BenchError(Exception):
    """A measurement cannot be made. The text is for the user."""


@dataclass(frozen=True)
class Plan:
    scratch: Path
    quick: bool
    repeats: int
    crawlers: list[str]
    loads: list[str]
    pages: Path | None

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full


def say(news: str) -> None:
    """Show progress, apart from the tables on standard output."""
    print(news, file=sys.stderr, flush=True)
