"""Read a date as people and programs write it."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time

from crawler_project.extract.date_words import MONTHS

# Programs write these where they have no date.
_NO_DATES = (date(1970, 1, 1), date(1969, 12, 31), date(1900, 1, 1))
_YEARS = range(1500, 2100)

_NAME = r"[^\W\d_]{3,12}"
_DATE = re.compile(
    r"(?<![0-9])(?:"
    r"(?P<y1>[0-9]{4})(?:[-/.]|\s?[年년.]\s?)(?P<m1>[0-9]{1,2})(?:[-/.]|\s?[月월.]\s?)(?P<d1>[0-9]{1,2})"
    rf"|(?P<d2>[0-9]{{1,2}})(?:st|nd|rd|th|er|º)?[\s./-]{{0,3}}(?:(?:de|of) )?(?P<m2>{_NAME})"
    r"[\s.,/-]{1,4}(?:del? )?(?P<y2>[0-9]{4})"
    rf"|\b(?P<m3>{_NAME})\.?[\s/-]{{1,3}}(?P<d3>[0-9]{{1,2}})(?:st|nd|rd|th)?[\s,/-]{{1,4}}"
    r"(?:[0-9:]{8} (?:[A-Z]{3,4} )?)?(?P<y3>[0-9]{4})"
    r"|(?P<d4>[0-9]{1,2})(?P<mark>[-/.]) ?(?P<m4>[0-9]{1,2})(?P=mark) ?(?P<y4>[0-9]{4})"
    r")(?![0-9])"
)
_TIME = re.compile(
    r"[T ]([0-9]{2}):([0-9]{2})(?::([0-9]{2})(?:[.,][0-9]+)?)?"
    r" ?(?:(Z|UTC|GMT)|(?:UTC|GMT)?([+-](?:0[0-9]|1[0-4]))(?::?([0-5][0-9]))?)?"
)
_COMPACT = re.compile(r"((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])(?:T?[0-9]{4,6}.*)?")
_UNIX_TIME = re.compile(r"(1[0-9]{9})(?:[0-9]{3})?")
_PARTIAL = re.compile(r"([0-9]{4})(?:[-/](0?[1-9]|1[0-2]))?")


def parse_date(value: str, language: str | None) -> str | None:
    """Return the value of a field for programs in ISO 8601, with its time if it has one."""
    value = value[:100].strip()
    if unix := _UNIX_TIME.fullmatch(value):
        return f"{datetime.fromtimestamp(int(unix[1]), UTC):%Y-%m-%dT%H:%M:%S}Z"
    if compact := _COMPACT.fullmatch(value):
        return _iso(*map(int, compact.groups()))
    for _, end, day in find_dates(value, language):
        return day + _time(value[end:])
    return None


def parse_partial_date(value: str) -> str | None:
    """Return a year, or a year and month, as catalogues give them."""
    parts = _PARTIAL.fullmatch(value.strip())
    if parts is None or int(parts[1]) not in _YEARS:
        return None
    return f"{parts[1]}-{parts[2]:0>2}" if parts[2] else parts[1]


def find_dates(text: str, language: str | None) -> Iterator[tuple[int, int, str]]:
    """Yield the start, the end and the ISO form of each date. `language` decides on 3/4/2021."""
    for found in _DATE.finditer(text):
        form = (found.lastgroup or "")[1]
        year, month, day = found.group(f"y{form}", f"m{form}", f"d{form}")
        if form == "4" and _is_month_first(found, language):
            month, day = day, month
        number = int(month) if month.isdecimal() else MONTHS.get(month.lower(), 0)
        if iso := _iso(int(year), number, int(day)):
            yield *found.span(), iso


def _is_month_first(found: re.Match[str], language: str | None) -> bool:
    first, second = int(found["d4"]), int(found["m4"])
    if max(first, second) > 12:
        return second > 12
    return found["mark"] != "." and language in (None, "en", "en-US")


def _iso(year: int, month: int, day: int) -> str | None:
    try:
        found = date(year, month, day)
    except ValueError:
        return None
    return found.isoformat() if year in _YEARS and found not in _NO_DATES else None


def _time(rest: str) -> str:
    found = _TIME.fullmatch(rest)
    if found is None:
        return ""
    try:
        clock = time(int(found[1]), int(found[2]), int(found[3] or 0))
    except ValueError:
        return ""
    zone = "Z" if found[4] else f"{found[5]}:{found[6] or '00'}" if found[5] else ""
    return f"T{clock}{zone}"
