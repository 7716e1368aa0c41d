"""Links that log out or delete, which a crawl with credentials does not follow.

An address or a text counts if it reads like a command ("/posts/7/delete", "Delete post"). It
does not if it reads like the name of an article ("/blog/delete-files", "How to delete a post").
"""

import re
from functools import lru_cache
from itertools import dropwhile
from urllib.parse import parse_qsl, unquote

from crawler_project.rules.action_words import (
    ACCOUNT,
    AFTER_LOG_OUT,
    BEFORE_COMMAND,
    DELETE,
    DELETE_ALONE,
    LOG_OUT,
    LOG_OUT_ALONE,
    PROSE,
    SMALL_WORDS,
    THINGS,
    THIS,
    plain,
)
from crawler_project.startup import lazy_pattern

# How many words a command may have beside its verb: in a text, in a slug, and in a name from
# program code, such as "j_spring_security_logout".
_MOST_WORDS, _MOST_IN_SLUG, _MOST_IN_CODE = 3, 2, 5
_CAMEL_CASE = lazy_pattern(r"(?<=[a-z])(?=[A-Z])")
_SCRIPT = lazy_pattern(r"\.(?:php\d?|aspx?|ashx|jspa?|do|action|cgi|pl|cfm|json)$", re.IGNORECASE)
_DOCUMENT = lazy_pattern(r"\.x?html?$", re.IGNORECASE)
_STATIC_FILE = lazy_pattern(
    r"\.(?:png|gif|jpe?g|svg|webp|avif|ico|css|m?js|map|woff2?|ttf|mp[34]|webm|pdf|md|rst|txt)$",
    re.IGNORECASE,
)
_READING_FOLDER = lazy_pattern(
    r"/(?:wiki|docs?|documentation|help|hilfe|aide|ayuda|blog|articles?|news|faq|kb|guides?|manual"
    r"|reference|tutorials?|how-?to|support|tags?|category|questions|20\d\d/\d\d)/",
    re.IGNORECASE,
)
_ID = lazy_pattern(r"\d+|[0-9a-f-]{16,}", re.IGNORECASE)
# Words that go with "delete" in the address of a command.
_OBJECTS = "|".join(sorted(THINGS)) + (
    "|all|selected|confirm|do|my|me|bulk|from|id|row|msg|img|doc|draft|data|cat|category|topic"
    "|thread|article|news|product|link|task|event|group|tag"
)
_OBJECT = lazy_pattern(rf"(?:{_OBJECTS})s?|\d+")
# Commands that are joined to another word. "Deleted", "remover" and "catalogout" are none.
_JOINED = lazy_pattern(
    r"(?<!cata)(?<!dia)(?<!\bb)(?<!de)(?:log|sign)(?:out|off\b)"
    rf"|\b(?:delete|remove|destroy)(?=(?:{_OBJECTS})|(?!e?d|rious|ing)\w{{3}})"
    r"|(?<=\w{2})(?<!\b[ou]n)(?:delete|remove|destroy)\b"
    rf"|\b(?:del|rm)(?=(?:(?:{_OBJECTS})s?){{1,2}}\d*\b)"
)
_SHORT_DELETE = frozenset({"del", "rm", "trash", "purge"})
# In English the verb of a command comes first. "Confirm delete" is the exception.
_ONLY_AT_THE_START = " remove", " erase", " destroy", " deactivate", " revoke"
# Parameters that carry what a visitor typed, or where to go afterwards.
_FREE_TEXT = lazy_pattern(
    r"[qs]|search\w*|query|term|keywords?|tags?|next|redirect\w*|return\w*|id"
)
# Drupal and ThinkPHP have the path in the parameter that other sites use for a search.
_ROUTE_KEYS = ("q", "s")
_PAGE_NAME = frozenset({"title", "page", "topic", "name", "slug", "article"})
# A site puts such a token in a link only if following that link changes something.
_FORGERY_TOKEN = lazy_pattern(r"_*(?:[cx]srf\w*|(?:wp)?nonce|sesskey|sectok|authenticity_token)")
# Scripts that put no spaces between words.
_UNSPACED = lazy_pattern("[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]")
_UNSPACED_PROSE = lazy_pattern("如何|怎么|怎样|方法|について|とは|방법|วิธี")
_UNSPACED_WORDS = {
    words: [word for word in words if _UNSPACED.match(word)] for words in (LOG_OUT, DELETE)
}
_MOST_LETTERS_BESIDE = 8
# The name of a user or a thing: in quotes or brackets, after a colon or a dash, or an address.
_NAME_IN_TEXT = lazy_pattern(
    r"""["“„«»「『][^"“”«»」』]*["“”«»」』]?|(?<!\w)['\u2018].*(?:['\u2019](?!\w)|$)"""
    r"|[(\[\uff08][^)\]\uff09]*.?|\S+@\S+|(?::| [-\u2013\u2014|]) .*"
)
# A manual links to a function as "logout()".
_FUNCTION = lazy_pattern(r"\w\(\)")
_END_OF_CLAUSE = lazy_pattern(r"[?!.,:|(\[] ?| [-\u2013\u2014] ")


def _words_beside(
    name: str, commands: frozenset[str], most_words: int = _MOST_WORDS
) -> list[str] | None:
    """If a plain name starts or ends with a command and is short, return its other words."""
    words = name.split()
    for size in (4, 3, 2, 1):
        for command, rest in ((words[:size], words[size:]), (words[-size:], words[:-size])):
            if " ".join(command) in commands:
                return rest if len(rest) <= most_words and PROSE.isdisjoint(rest) else None
    if not name.isascii() and not _UNSPACED_PROSE.search(name):
        for word in _UNSPACED_WORDS[commands]:
            if word in name and len(name) - len(word) <= _MOST_LETTERS_BESIDE:
                rest = name.replace(word, " ").split()
                return rest if len(rest) <= most_words else None
    return None


def _words_after(name: str, commands: frozenset[str]) -> list[str]:
    """If a plain name starts with a command, return its other words."""
    words = name.split()
    return next((words[size:] for size in (3, 2, 1) if " ".join(words[:size]) in commands), [])


def _name(part: str) -> str:
    """Return the words in a part of an address."""
    name = plain(_CAMEL_CASE.sub(" ", _DOCUMENT.sub("", _SCRIPT.sub("", part))))
    return " ".join(_JOINED.sub(r" \g<0> ", name).split())


def _split(url: str) -> tuple[str, list[tuple[str, str]]]:
    """Return the path and the parameters."""
    location, _, query = url.partition("?")
    path = "/" + unquote(location.split("/", 3)[3])
    return path, parse_qsl(query.replace(";", "&"), keep_blank_values=True)


def _is_article(url: str) -> bool:
    """Whether the address looks like that of something to read."""
    path, parameters = _split(url)
    *folders, last = path.rstrip("/").split("/")
    if parameters or _SCRIPT.search(last) or ":" in last:
        return False
    if folder := _READING_FOLDER.search(path):
        *between, _ = path[folder.end() :].rstrip("/").split("/")
        if any(map(_is_plain_delete, between)) and not last.startswith("index."):
            return False
        is_command = between and (_name(last) in DELETE or _ID.fullmatch(last))
        return bool(_DOCUMENT.search(last)) or not is_command
    is_file = _DOCUMENT.search(last) or _STATIC_FILE.search(last)
    has_id = any(map(_ID.fullmatch, [*folders, last.partition(".")[0]]))
    return bool(is_file) and not has_id and DELETE.isdisjoint(folders)


def _is_plain_delete(part: str) -> bool:
    """Whether a part of a path says "delete", and at most what kind of thing."""
    beside = _words_beside(_name(part), DELETE)
    return beside is not None and all(map(_OBJECT.fullmatch, beside))


def _is_short_delete(name: str) -> bool:
    """Whether a name is like "del" or "user del". "Del Rey" is not."""
    others = [word for word in name.split() if not _OBJECT.fullmatch(word)]
    return others in (["del"], ["rm"])


def _says_log_out(name: str, most_words: int = _MOST_WORDS) -> bool:
    return name in LOG_OUT_ALONE or _words_beside(name, LOG_OUT, most_words) is not None


def _part_logs_out(part: str) -> bool:
    return _says_log_out(_name(part), _MOST_IN_SLUG if {"-", " "} & set(part) else _MOST_IN_CODE)


def _routes(url: str) -> list[str]:
    """Return the address, and the one that it stands for if its path is in a parameter."""
    if "?" not in url:
        return [url]
    path, parameters = _split(url)
    for key, value in parameters:
        if key in _ROUTE_KEYS and " " not in value:
            is_at_root = key == "q" and path in ("/", "/index.php")
            if "/" in value or (is_at_root and value in LOG_OUT):
                return [url, "http://host/" + value.lstrip("/")]
    return [url]


def _address_logs_out(url: str) -> bool:
    path, parameters = _split(url)
    parts = [] if _STATIC_FILE.search(path) else path.split("/")
    if _is_article(url):
        return any(_says_log_out(_name(part), 0) for part in parts)
    parts += [part for pair in parameters for part in _command_parts(*pair)]
    return any(map(_part_logs_out, parts))


def _command_parts(key: str, value: str) -> list[str]:
    """Return those parts of a parameter that may name a command."""
    if _FREE_TEXT.fullmatch(key.lower()) or (key in _PAGE_NAME and value.count("_") > 1):
        return []
    return [] if value.lower() in ("0", "false") else [key, *value.split("/")[:8]]


def _address_deletes(url: str) -> bool:
    path, parameters = _split(url)
    if _is_article(url):
        return False
    parts = path.strip("/").split("/")
    has_target = bool(parameters) or any(map(_ID.fullmatch, parts))
    if len(parts) > 1 and parts[-1] in _SHORT_DELETE and _ID.fullmatch(parts[-2]):
        return True
    for part in parts[:-1] if _STATIC_FILE.search(path) else parts:
        name, is_script = _name(part), bool(_SCRIPT.search(part))
        if _words_beside(name, DELETE, _MOST_IN_CODE if is_script else _MOST_IN_SLUG) is not None:
            is_slug = "-" in part and not is_script
            if has_target or not is_slug or _is_plain_delete(part):
                return True
        if _is_short_delete(name) and (has_target or is_script):
            return True
    return any(_parameter_deletes(key, value) for key, value in parameters)


def _parameter_deletes(key: str, value: str) -> bool:
    if value and _FORGERY_TOKEN.fullmatch(key.lower()):
        return True
    names = map(_name, _command_parts(key, "1" if key in _PAGE_NAME and value.istitle() else value))
    return any(
        name in _SHORT_DELETE or _is_short_delete(name) or _words_beside(name, DELETE) is not None
        for name in names
    )


def is_unsafe_address(url: str) -> bool:
    return any(_address_logs_out(each) or _address_deletes(each) for each in _routes(url))


@lru_cache(maxsize=1)
def _readings(text: str) -> frozenset[str]:
    """Return the plain text, and what is left of it without names and opening words."""
    names = frozenset(map(plain, {text, _NAME_IN_TEXT.sub(" ", text)}))
    return names | {" ".join(dropwhile(BEFORE_COMMAND.__contains__, n.split())) for n in names}


def _is_log_out_command(name: str) -> bool:
    if (after := _words_after(name, LOG_OUT)) and after[0] in AFTER_LOG_OUT:
        return True
    left = set(_words_after(name, LOG_OUT_ALONE)) - SMALL_WORDS
    return bool(left and left <= ACCOUNT) or _says_log_out(name)


def _is_delete_command(name: str) -> bool:
    after = _words_after(name, DELETE)
    if not after and name.endswith(_ONLY_AT_THE_START):
        return False
    if name in DELETE_ALONE or _words_beside(name, DELETE) is not None:
        return True
    if not after:
        return False
    # "Delete this post and its comments", "Delete item 1 from the list", "Delete a post"
    is_numbered = len(after) > 1 and after[0] in THINGS and after[1].isdigit()
    return after[0] in THIS or is_numbered or (after[0] in SMALL_WORDS and set(after[1:]) <= THINGS)


def says_log_out(text: str) -> bool:
    last_clause = plain(_END_OF_CLAUSE.split(text)[-1])  # "Not Ann? Log out"
    return last_clause in LOG_OUT or any(map(_is_log_out_command, _readings(text)))


def logs_out(url: str, text: str) -> bool:
    """Whether a link logs out, by its address or its text."""
    return _text_logs_out(url, text) or any(map(_address_logs_out, _routes(url)))


def _text_logs_out(url: str, text: str) -> bool:
    return says_log_out(text) and (_says_log_out(plain(text), 0) or not _is_title(url, text))


def _is_title(url: str, text: str) -> bool:
    """Whether the text names an article: the address looks like one's, or repeats the text."""
    name, last = plain(text), _name(unquote(url.rstrip("/").rpartition("/")[2]))
    is_repeated = " " in name and f" {last}".endswith(f" {name}")
    return is_repeated or _is_article(_routes(url)[-1])


def is_unsafe_text(url: str, text: str) -> bool:
    """Whether the text of a link to `url` says that it logs out or deletes."""
    if _FUNCTION.search(text):
        return False
    if _text_logs_out(url, text):
        return True
    return any(map(_is_delete_command, _readings(text))) and not _is_title(url, text)
