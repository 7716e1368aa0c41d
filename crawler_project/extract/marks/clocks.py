"""Find the dates and times in a text that only say when it was made.

No format is parsed. A time of day is a clock if some time zone has that time now, and the numbers
and names around it are its date as far as they agree with that zone's date.
"""

# ruff: noqa: RUF001

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from itertools import islice

from crawler_project.extract.date_words import MONTHS, WEEKDAYS
from crawler_project.extract.marks.words import MAX_PLACES, Edit, Keywords, Words
from crawler_project.startup import lazy_pattern

_DAY, _QUARTER = 86400, 900
_WESTMOST, _EASTMOST = -12 * 3600, 14 * 3600
# How many seconds a clock may be behind and ahead. A time without a date is weaker evidence.
_SKEW, _BARE_SKEW = (150, 150), (15, 5)
# How far from a time its date may be, in characters.
_REACH = 60
_CLOCK = "\x01"

_TIME = lazy_pattern(
    r"([0-9][0-9]?+)(?:([:h]|\.(?=[0-5][0-9])|[時时시] ?)([0-5]?[0-9])(?![0-9])"
    r"(?:(?:[:.]|[分분] ?)([0-5]?[0-9])(?![0-9])(?:[.,][0-9]{1,9})?)?"
    r"(?: ?([AaPp])\.? ?[Mm]\b)?"
    # A zone follows only seconds: "9:00-10:00" is two times.
    r"(?(4)(?: ?(?:GMT|UTC)?[+-][01][0-9]:?(?:00|30|45)\b)?)"
    r"|[0-9]{8}(?:[0-9]{3}|\.[0-9]{1,9})?(?![0-9]))"
)
_HALF_OF_DAY = lazy_pattern(r"(?:(下午|午後|오후|晚上)|上午|午前|오전) ?$")
_YEAR_AFTER_TIME = lazy_pattern(r" (?:[A-Z]{3,5} )?20[0-9]{2}(?![0-9/.-][0-9])")
_DATE_AFTER_TIME = lazy_pattern(r"[\w ,./-]{0,30}?\b20[0-9]{2}\b")
_END_OF_PHRASE = lazy_pattern(r"[\n|]|(?<=:..)\. ")
_HOUR_WORD = lazy_pattern(r"\b(?:uhr|klo?|uur|pukul|ore)\b", re.IGNORECASE)
_TOKEN = lazy_pattern(
    r"([0-9]+)(?:st|nd|rd|th|er)?|星期.|周.|.曜日|.요일|\([^\W\da-z]\)"
    r"|(?:segunda|terça|quarta|quinta|sexta)(?:-feira)?|[a-zà-ӿ]+",
    re.IGNORECASE,
)
# These say that the time is the page's own, even if a cache has kept the page for a while.
_STAMP = lazy_pattern(
    r"(?:(?:^|[^\w ]|\b(?:page|seite|página|pagina|site|страница)(?: \w+){0,2}) *"
    r"(?:generated|rendered|built|cached|generiert|générée?|generad[oa]|gerad[oa]|generat[oa]"
    r"|gegenereerd|wygenerowan[oa]|сгенерирован[оа]?)\b|\bpage (?:was )?(?:created|served|loaded)"
    r"|\b(?:server|current) (?:date and )?time\b|\btime (?:is )?now\b|\bit is (?:now|currently)"
    r"|serverzeit|aktuelle (?:uhr)?zeit|текущее время|生成时间|当前时间|生成日時|現在時刻)"
    r"(?P<gap>(?:[^\n!?.]|\.(?! [A-Z])){0,60})$",
    re.IGNORECASE,
)
_STAMP_KEYWORDS = Keywords.of(
    "generated rendered built cached generiert généré générée generado generada gerado gerada"
    " generato generata gegenereerd wygenerowano wygenerowana сгенерирован created served"
    " loaded server current now currently serverzeit aktuelle текущее 生成 当前时间 現在時刻"
)
# After these, today's date is no content even without a time.
_TODAY_KEYWORDS = Keywords.of(
    "today generated rendered updated refreshed retrieved accessed printed heute stand"
    " abgerufen aktualisiert generiert aujourd consulté généré générée hoy actualizado"
    " consultado generado hoje atualizado oggi aggiornato vandaag dzisiaj сегодня обновлено"
    " 今天 今日 本日 오늘"
)

Tokens = Iterable[re.Match[str]]


def find(words: Words, now: datetime) -> tuple[list[Edit], dict[str, list[Edit]]]:
    """Return the edits that remove what is certainly a clock, and by kind what may be one."""
    text, seconds = words.text, now.timestamp()
    certain: list[Edit] = []
    likely: dict[str, list[Edit]] = defaultdict(list)
    stamps: set[int] | None = None
    times = (time for span in words.spans for time in _TIME.finditer(text, *span))
    for time in islice(times, MAX_PLACES):
        start = time.start()
        if time[2] is None:
            if abs(int(time[0][:10]) - seconds) <= max(_SKEW):
                likely["date and time"].append((*time.span(), _CLOCK))
        elif _is_time(text, time):
            if stamps is None:
                stamps = {at // 100 for at, _ in words.places(_STAMP_KEYWORDS)}
            near_stamp = not stamps.isdisjoint((start // 100, start // 100 - 1))
            if near_stamp and (edits := _stamp(text, time)):
                certain += edits
            elif found := _clock(text, time, seconds):
                likely[found[0]] += found[1]
    for at, _ in words.places(_TODAY_KEYWORDS):
        if edits := _today(text, at, seconds):
            likely["date"] += edits
    return certain, likely


def _is_time(text: str, time: re.Match[str]) -> bool:
    start, end = time.span()
    if int(time[1]) > 23 or text[start - 1 : start].isdigit():
        return False
    if time[2] == "." and not time[5]:  # more often a price or a version
        after_year = text[max(0, start - 3) : start - 1].isdigit()
        return bool(time[4] or after_year or _HOUR_WORD.search(text, max(0, start - 6), end + 5))
    return True


def _stamp(text: str, time: re.Match[str]) -> list[Edit]:
    """Return the edits for a time, and its date, that follow words such as "generated at"."""
    start, end = time.span()
    cue = _STAMP.search(text, max(0, start - 100), start)
    if cue is None or time[2] != ":":
        return []
    before = [*_TOKEN.finditer(text, cue.start("gap"), start)]
    names_program = cue["gap"].startswith(" by ") and time[4]
    if not (names_program or all(map(_may_be_in_stamp, before))):
        return []
    edits = _date_edits(reversed(before), None)
    if year := _YEAR_AFTER_TIME.match(text, end):
        edits.append((*year.span(), ""))
    elif not edits and _DATE_AFTER_TIME.match(text, end):
        edits = _date_edits(_after(text, end), None)
    return [(start, end, _CLOCK), *edits]


def _may_be_in_stamp(token: re.Match[str]) -> bool:
    word = token[0].lower()
    return bool(token[1]) or len(word) <= 3 or word in MONTHS or word in WEEKDAYS


def _clock(text: str, time: re.Match[str], now: float) -> tuple[str, list[Edit]] | None:
    """Return the kind of clock and its edits, if some time zone has this time now."""
    start, end = time.span()
    if len(time[3]) == 1 and time[2] in ":h":  # a score or a ratio
        return None
    hour = int(time[1])
    if time[5]:
        hour = hour % 12 + 12 * (time[5] in "pP")
    elif half := _HALF_OF_DAY.search(text, max(0, start - 3), start):
        hour, start = hour % 12 + 12 * bool(half[1]), half.start()
    shown = 3600 * hour + 60 * int(time[3]) + int(time[4] or 0)
    # A time without seconds stands for a whole minute.
    spread = 0 if time[4] else 30
    ahead = shown + spread - now
    zone = round(ahead / _QUARTER) * _QUARTER
    ahead -= zone
    if zone % 3600 == _QUARTER or not -_SKEW[0] - spread <= ahead <= _SKEW[1] + spread:
        return None
    # The zone stays in the mark. So 9:00 changed to 10:00 is seen, even if fetched on the hour.
    edit = (start, end, f"{_CLOCK}{zone % _DAY}")
    before = [*_TOKEN.finditer(text, max(0, start - _REACH), start)][::-1]
    for offset in (zone % _DAY, zone % _DAY - _DAY):
        if _WESTMOST <= offset <= _EASTMOST:
            day = _date_at(now + offset + ahead - spread)
            if edits := _date_edits(before, day, _after(text, end)):
                return "date and time", [edit, *edits]
    is_close = -_BARE_SKEW[0] - spread <= ahead <= _BARE_SKEW[1] + spread
    is_version = time[2] == "." and not _HOUR_WORD.search(text, max(0, start - 6), end + 5)
    return ("time", [edit]) if is_close and (time[5] or not is_version) else None


def _today(text: str, at: int, now: float) -> list[Edit]:
    """Return the edits for today's date after the keyword at `at`, and for a time after that."""
    for day in sorted({_date_at(now + offset) for offset in (_WESTMOST, 0, _EASTMOST)}):
        if str(day.day) not in text[at : at + _REACH]:
            continue
        if edits := _date_edits(_after(text, at), day):
            end = max(edits)[1]
            time = _TIME.search(text, end, end + 40)
            if time and time[2] == ":" and time.start() - end < 8:
                edits.append((*time.span(), ""))
            return [(at, at, _CLOCK), *edits]
    return []


def _date_at(seconds: float) -> date:
    return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)).date()


def _after(text: str, end: int) -> Tokens:
    stop = _END_OF_PHRASE.search(text, end, end + _REACH)
    return _TOKEN.finditer(text, end, stop.start() if stop else end + _REACH)


def _date_edits(tokens: Tokens, day: date | None, more: Tokens = ()) -> list[Edit]:
    """Return edits that remove `day`, or any date, from the start of each run of tokens.

    There are none unless both the day and the month are found.
    """
    missing = ["day", "month", "year", "weekday"]
    edits: list[Edit] = []
    for run in tokens, more:
        others = 0
        for token in run:
            if part := next((part for part in missing if _is_part(token, part, day)), None):
                missing.remove(part)
                # Some names are shortened with a full stop, and others are not.
                stop = token[1] is None and token.string.startswith(".", token.end())
                edits.append((token.start(), token.end() + stop, ""))
                others = 0
            elif token[1] or (others := others + 1) > 3:
                break
    return [] if "day" in missing or "month" in missing else edits


def _is_part(token: re.Match[str], part: str, day: date | None) -> bool:
    if token[1] is None:
        name = token[0].lower().removesuffix("-feira")
        if part == "month":
            return name in MONTHS and (day is None or MONTHS[name] == day.month)
        # Short names of weekdays clash between languages, and the day's number says enough.
        return part == "weekday" and name in WEEKDAYS
    number = int(token[1])
    if part == "year":
        return number in (day.year, day.year % 100) if day else number < 100 or 1990 < number < 2100
    if part == "weekday":
        return False
    return number == getattr(day, part) if day else 1 <= number <= 31
