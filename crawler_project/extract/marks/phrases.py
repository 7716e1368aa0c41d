"""Find the phrases that change by themselves: relative times, counters, render times and IDs.

The same words can be content: "12 views" is a counter, but "the museum had 12 visitors" is not.
So most patterns count only where they stand as a label, outside a sentence.
"""

# ruff: noqa: RUF001, SIM905

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from crawler_project.extract.marks.words import Edit, Keywords, Words
from crawler_project.startup import lazy_pattern

_SHORT_UNIT = (
    r"(?:se[ckg]|sani|min|hour|hr|stund|std|heure|hora|or[ae]\b|uur|uren|godzin|tim|tunt|hodin|oră"
    r"|dakika|saat|detik|menit|jam|giây|phút|giờ|сек|мин|хвилин|час|годин|moment|instant)\w{0,7}"
    r"|[smh]\b|秒钟?|分钟?|分鐘|小时|小時|時間|초|분|시간"
)
_LONG_UNIT = (
    r"(?:day|week|wk|month|year|yr|tag|woche|monat|jahr|jour|semaine|mois|ann|día|dia|semana|mes"
    r"|mês|año|ano|giorn|settiman|dag|døgn|weken|maand|jaar|dni|dzie|tydz|tygod|miesi|rok|lat|veck"
    r"|uge|uke|månad|måned|år|päivä|viikko|kuukau|vuo|dn|týdn|měsíc|let|zi|săpt|lun|ani|gün|hafta|yıl|hari|minggu"
    r"|bulan|tahun|ngày|tuần|tháng|năm|дн|день|недел|тижд|тижн|месяц|місяц|год|лет|рік|рок)\w{0,6}"
    r"|(?:[dwy]|mos?|ans?|ay)\b|天|日|周|週間?|[个個かヶ]月|年|일|주|개월|년"
)
_FEW = (
    r"an?|one|two|three|(?:a )?few|several|eine[mr]|wenigen|une?|quelques|un[ao]s?|um|uma|een|en"
    r"|ett|bir"
)
_SPAN = (
    r"(?:(?:about|over|almost|less than|etwa|environ|cerca de) )?"
    rf"(?:(?:[0-9]{{1,3}}+\s*+(?:de )?|\b(?:{_FEW})[ '])"
    rf"(?:(?P<short>{_SHORT_UNIT})|{_LONG_UNIT})\.?"
    r"(?:,? (?:and )?(?=[0-9]))?){1,3}"
)
_AGO_AFTER = "ago atrás fa geleden temu sedan siden sitten önce lalu trước назад тому 前 전"
_AGO_BEFORE = "vor hace há před acum"
_RECENTLY = (
    "just now|right now|(?:a )?moments? ago|seconds ago|yesterday|today|gerade eben|soeben|gestern"
    "|heute|à l.instant|aujourd.hui|hier|ayer|hoy|ontem|hoje|ieri|oggi|только что|вчера|сегодня"
    "|(?:минуту|час|день) назад|刚刚|昨天|たった今|昨日|방금 전|어제"
)

_COUNT = r"[0-9](?:[0-9]|[.,' ](?=[0-9])){0,14}+(?: ?[km]\b|[万千])?\+?"
_VIEWS = (
    "view views pageviews hits reads likes aufrufe ansichten zugriffe klicks vues lectures vistas"
    " visualizaciones lecturas visualizações visualizzazioni weergaven wyświetleń wyświetlenia"
    " odsłon visningar görüntüleme просмотр перегляд 阅读 浏览 瀏覽 点击 閲覧 조회"
)
_VISITS = (
    "visitor visitors visits besucher besuche visiteurs visites visitas visitantes visitatori"
    " visite bezoekers odwiedzin посетител посещени 访问 访客 アクセス 방문"
)
_VIEWED = "viewed read visited accessed seen downloaded"
_VIEWED_AFTER = "aufgerufen gelesen angesehen abgerufen"
_VIEWED_ABROAD = "vu vue lu consultée consulté visto vista leído visitada letto"
_PEOPLE = "users?|members?|guests?|people|visitors?|others|customers|besucher|benutzer|gäste"
_DURATION = (
    r"[0-9]{1,6}+(?:[.,][0-9]{1,20}+)?\s*+(?:[mµμn]?s|(?:milli|micro|m)?se[ckg]\w*+|сек\w*+)\b"
)
_MADE = (
    "generated rendered served loaded processed executed created built took generiert erstellt"
    " générée généré generada generado gerada generata gegenereerd сгенерирована"
)
_COSTS = (
    rf"(?:[^0-9\n]{{1,20}}+(?:{_DURATION}|[0-9.]++ ?(?:(?:sql |db |database )?quer|[km]i?b\b)))*"
)
_MADE_IN = r"\b{}\s++(?:(?:by [\w.-]++ )?(?:in|en|em|за):?\s++)?" + _DURATION + _COSTS
_MADE_THING = r"\b(?:page|query|request|search|seite|página|pagina|страница)(?: \w+){0,2} "

_WORD_BEFORE = lazy_pattern(r"([^\W\d]++)(?: [ \x1f]*+|\x1f [ \x1f]*+(?=\S|$))$")
_WORD_AFTER = lazy_pattern(r"\x1f*+ \x1f*+([^\W\d]++)")
_END_OF_SENTENCE = lazy_pattern(r"\x1f*+[.!?。]")
_LABEL_WORDS = frozenset(
    "posted published updated edited modified added created asked answered commented replied"
    " opened closed committed submitted reviewed joined active seen viewed online changed written"
    " post reply activity total page unique today yesterday since so by at in from"
    " aktualisiert veröffentlicht von um publié modifié jour par à publicado actualizado por"
    " a às alle обновлено опубликовано в".split()
)
_ABOUT_THE_PAGE = lazy_pattern(
    r"\b(?:(?:this|diese[rs]?|cette|cet|esta|este|questa) (?:page|post|article|site|website|video"
    r"|topic|thread|seite|artikel|beitrag|página|pagina|artículo)|you are|we have|there (?:are|is)"
    r"|posted|updated|edited|published|modified)\b[^.!?\n]*$",
    re.IGNORECASE,
)


def _anywhere(text: str, match: re.Match[str]) -> bool:
    return True


def _as_label(text: str, match: re.Match[str]) -> bool:
    """Whether no sentence runs into the phrase or out of it, unless it is about the page."""
    start, end = match.span()
    before = _WORD_BEFORE.search(text, max(0, start - 24), start)
    after = _WORD_AFTER.match(text, end)
    words = [each[1] for each in (before, after) if each and each[1].islower()]
    return _LABEL_WORDS.issuperset(words) or _is_about_page(text, start)


def _alone(text: str, match: re.Match[str]) -> bool:
    """Stricter than `_as_label`, for words that often state a fact: "Max visitors: 30"."""
    start = match.start()
    before = _WORD_BEFORE.search(text, max(0, start - 24), start)
    after = _WORD_AFTER.match(text, match.end())
    words = {each[1].lower() for each in (before, after) if each}
    if after and after[1].istitle():
        words.discard(after[1].lower())
    return words <= _LABEL_WORDS - {"in", "a", "from"} or _is_about_page(text, start)


def _as_age(text: str, match: re.Match[str]) -> bool:
    """Minutes and hours are never content. Days and years are, in a sentence."""
    if match["short"] or _is_about_page(text, match.start()):
        return True
    if _END_OF_SENTENCE.match(text, match.end()):
        return _alone(text, match)
    after = _WORD_AFTER.match(text, match.end())
    return not (after and after[1].islower()) or after[1] in _LABEL_WORDS


def _is_about_page(text: str, start: int) -> bool:
    return bool(_ABOUT_THE_PAGE.search(text, max(0, start - 50), start))


@dataclass(frozen=True)
class _Rule:
    # What the phrase is replaced by. Phrases that turn into each other share it.
    kind: str
    # `{}` stands for any of the rule's keywords.
    pattern: str
    applies: Callable[[str, re.Match[str]], bool]
    # How many characters the phrase may have before and after the start of its keyword.
    reach: tuple[int, int]


_LABEL = r"(?:\b(?:total|page|unique) )?"
_RULES = [
    (_AGO_AFTER, _Rule("age", _SPAN + r"\s*+(?:yang )?{}", _as_age, (45, 10))),
    (_AGO_BEFORE, _Rule("age", r"\b{}\s++" + _SPAN, _as_age, (3, 45))),
    ("y", _Rule("age", r"\bil y a\s++" + _SPAN, _as_age, (4, 45))),
    (
        "now ago yesterday today eben soeben gestern heute instant hui ayer hoy ontem hoje ieri"
        " oggi только вчера сегодня назад 刚刚 昨天 たった今 昨日 방금 어제",
        _Rule("age", rf"\b(?:{_RECENTLY})\b", _alone, (12, 12)),
    ),
    (_VIEWS, _Rule("count", _COUNT + r"\s*+(?:page ?|total |次|回)?{}\w*+", _as_label, (28, 20))),
    (
        _VIEWS,
        _Rule(
            "count",
            _LABEL + r"{}(?<!view)\w*+(?: count)?\s*+[:：|(]?\s*+" + _COUNT,
            _as_label,
            (8, 60),
        ),
    ),
    ("view", _Rule("count", r"view ?count\w*+:?\s*+" + _COUNT, _anywhere, (1, 60))),
    (_VISITS, _Rule("count", _COUNT + r"\s*+(?:unique |total )?{}\w*+", _alone, (28, 20))),
    (
        _VISITS,
        _Rule(
            "count",
            _LABEL + r"{}\w*+(?: (?:today|online|count|counter|so far|heute))?\s*+"
            r"(?:[:：#]|number:?|no\.|nr\.|n[°º])\s*+#?" + _COUNT,
            _alone,
            (8, 60),
        ),
    ),
    (
        "visitor",
        _Rule(
            "count",
            r"you are (?:our |the )?(?:visitor\s*+)?"
            + _COUNT
            + r"(?:st|nd|rd|th)?(?:\s*+visitor)?",
            _anywhere,
            (32, 30),
        ),
    ),
    (
        f"{_VIEWED} {_VIEWED_ABROAD}",
        _Rule(
            "count",
            r"\b{}:?\s*+" + _COUNT + r"\s*+(?:times?|fois|veces|vezes|volte)\b",
            _as_label,
            (1, 45),
        ),
    ),
    (_VIEWED_AFTER, _Rule("count", _COUNT + r"[\s-]*+mal\s++{}", _anywhere, (24, 14))),
    (
        "online viewing browsing watching",
        _Rule(
            "count",
            _COUNT + rf"\s*+(?:(?:other |registered )?(?:{_PEOPLE}) )"
            r"(?:are |is |sind )?(?:currently |now )?{}"
            rf"|(?:(?:{_PEOPLE}|currently) online|online (?:now|{_PEOPLE})):?\s*+" + _COUNT,
            _anywhere,
            (45, 40),
        ),
    ),
    (_MADE, _Rule("duration", _MADE_IN, _alone, (1, 120))),
    (_MADE, _Rule("duration", _MADE_THING + _MADE_IN, _anywhere, (30, 120))),
    (
        "render rendering generation execution load processing query elapsed ladezeit генерации",
        _Rule(
            "duration",
            r"(?:page |script )?{}(?: time)?\s*+[:=]?\s*+(?:was )?" + _DURATION + _COSTS,
            _as_label,
            (8, 120),
        ),
    ),
    (
        "results queries ergebnisse résultats resultados",
        _Rule(
            "duration",
            r"(?:[0-9]++ queries|{})(?: in|[.,])?\s*+\(?" + _DURATION,
            _as_label,
            (6, 40),
        ),
    ),
    (
        "request trace ray session correlation csrf xsrf nonce",
        _Rule(
            "id",
            r"\b(?:{}[ _-]?(?:id|token)\s*+[:=#]?|(?:session|nonce|csrf)\s*+[:=](?=\s*+\w{8}))\s*+"
            r"(?=[\w+/=-]*[0-9]|[a-f]{8})[\w+/=-]++",
            _anywhere,
            (1, 160),
        ),
    ),
]
_KEYWORDS = Keywords([(keywords, (keywords, rule)) for keywords, rule in _RULES])


@cache
def _compiled(keywords: str, pattern: str) -> re.Pattern[str]:
    """Compile at first use: most sites need few of the rules, and every process would pay."""
    either = "|".join(sorted(keywords.split(), key=len, reverse=True))
    return re.compile(pattern.replace("{}", f"(?:{either})"), re.IGNORECASE)


def find(words: Words) -> list[Edit]:
    """Return the edits that replace each such phrase by the name of its kind."""
    text, edits = words.text, []
    for at, (keywords, rule) in words.places(_KEYWORDS):
        before, after = rule.reach
        for match in _compiled(keywords, rule.pattern).finditer(
            text, max(0, at - before), at + after
        ):
            if match.start() <= at < match.end() and rule.applies(text, match):
                edits.append((*match.span(), f"\x01{rule.kind}"))
    return edits
