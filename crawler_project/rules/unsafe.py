"""Links that log out or delete, which a crawl with credentials does not follow.

An address or a text counts if it reads like a command ("/posts/7/delete", "Delete post"). It
does not if it reads like the name of an article ("/blog/delete-files", "How to delete a post").
"""

import re
from urllib.parse import parse_qsl, unquote

from crawler_project.rules.action_words import DELETE, LOG_OUT, LOG_OUT_ALONE, PROSE, plain

_MOST_WORDS = 3
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SCRIPT = re.compile(r"\.(?:php\d?|aspx?|ashx|jspa?|do|action|cgi|pl|cfm|json)$", re.IGNORECASE)
_DOCUMENT = re.compile(r"\.x?html?$", re.IGNORECASE)
_STATIC_FILE = re.compile(
    r"\.(?:png|gif|jpe?g|svg|webp|avif|ico|css|m?js|map|woff2?|ttf|mp[34]|webm|pdf|md|rst|txt)$",
    re.IGNORECASE,
)
_READING_FOLDER = re.compile(
    r"/(?:wiki|docs?|documentation|help|hilfe|aide|ayuda|blog|articles?|news|faq|kb|guides?|manual"
    r"|reference|tutorials?|how-?to|support|tags?|category|questions|20\d\d/\d\d)/",
    re.IGNORECASE,
)
_ID = re.compile(r"\d+|[0-9a-f-]{16,}", re.IGNORECASE)
# Words that go with "delete" in the address of a command.
_OBJECT = re.compile(
    r"(?:account|user|profile|post|item|comment|file|page|entry|record|message|photo|image|member"
    r"|project|order|all|selected|confirm|do|my|me|bulk|from|cart|konto|compte|cuenta|conta)s?|\d+"
)
_SHORT_DELETE = frozenset({"del", "rm", "trash", "purge"})
# In English the verb of a command comes first. "Confirm delete" is the exception.
_ONLY_AT_THE_START = " remove", " erase", " destroy", " deactivate", " revoke"
# Parameters that carry what a visitor typed, or where to go afterwards.
_FREE_TEXT = re.compile(r"[qs]|search\w*|query|term|keywords?|tags?|next|redirect\w*|return\w*|id")
_PAGE_NAME = frozenset({"title", "page", "topic", "name", "slug", "article"})
# A site puts such a token in a link only if following that link changes something.
_FORGERY_TOKEN = re.compile(r"_*(?:[cx]srf\w*|(?:wp)?nonce|sesskey|sectok|authenticity_token)")
# Scripts that put no spaces between words.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]")
_UNSPACED_PROSE = re.compile("如何|怎么|怎样|方法|について|とは|방법|วิธี")
_UNSPACED_WORDS = {
    words: [word for word in words if _UNSPACED.match(word)] for words in (LOG_OUT, DELETE)
}
_MOST_LETTERS_BESIDE = 8


def _words_beside(name: str, commands: frozenset[str]) -> list[str] | None:
    """If a plain name starts or ends with a command and is short, return its other words."""
    words = name.split()
    for size in (3, 2, 1):
        for command, rest in ((words[:size], words[size:]), (words[-size:], words[:-size])):
            if " ".join(command) in commands:
                return rest if len(rest) <= _MOST_WORDS and PROSE.isdisjoint(rest) else None
    if not name.isascii() and not _UNSPACED_PROSE.search(name):
        for word in _UNSPACED_WORDS[commands]:
            if word in name and len(name) - len(word) <= _MOST_LETTERS_BESIDE:
                return name.replace(word, " ").split()
    return None


def _name(part: str) -> str:
    return plain(_CAMEL_CASE.sub(" ", _DOCUMENT.sub("", _SCRIPT.sub("", part))))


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
        below = path[folder.end() :].rstrip("/").split("/")
        is_command = len(below) > 1 and (_name(last) in DELETE or _ID.fullmatch(last))
        return bool(_DOCUMENT.search(last)) or not is_command
    is_file = _DOCUMENT.search(last) or _STATIC_FILE.search(last)
    has_id = any(map(_ID.fullmatch, [*folders, last.partition(".")[0]]))
    return bool(is_file) and not has_id and DELETE.isdisjoint(folders)


def _says_log_out(name: str, most_words: int = _MOST_WORDS) -> bool:
    beside = _words_beside(name, LOG_OUT)
    return name in LOG_OUT_ALONE or (beside is not None and len(beside) <= most_words)


def _address_logs_out(url: str) -> bool:
    path, parameters = _split(url)
    parts = [] if _STATIC_FILE.search(path) else path.split("/")
    most_words = 0 if _is_article(url) else 2
    return any(_says_log_out(_name(part), most_words) for part in parts) or any(
        _says_log_out(_name(part), 2) for pair in parameters for part in _command_parts(*pair)
    )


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
    for part in parts[:-1] if _STATIC_FILE.search(path) else parts:
        beside = _words_beside(_name(part), DELETE)
        if beside is not None and len(beside) <= 2:
            is_slug = "-" in part and not _SCRIPT.search(part)
            if has_target or not is_slug or all(map(_OBJECT.fullmatch, beside)):
                return True
        if has_target and part == "del":
            return True
    return any(_parameter_deletes(key, value) for key, value in parameters)


def _parameter_deletes(key: str, value: str) -> bool:
    if value and _FORGERY_TOKEN.fullmatch(key.lower()):
        return True
    names = map(_name, _command_parts(key, "1" if key in _PAGE_NAME and value.istitle() else value))
    return any(name in _SHORT_DELETE or _words_beside(name, DELETE) is not None for name in names)


def is_unsafe_address(url: str) -> bool:
    return _address_logs_out(url) or _address_deletes(url)


def says_log_out(text: str) -> bool:
    return _says_log_out(plain(text))


def logs_out(url: str, text: str) -> bool:
    """Whether a link logs out, by its address or its text."""
    return _text_logs_out(url, plain(text)) or _address_logs_out(url)


def _text_logs_out(url: str, name: str) -> bool:
    return _says_log_out(name) and (_says_log_out(name, 0) or not _is_title(url, name))


def _is_title(url: str, name: str) -> bool:
    """Whether the text names an article: the address looks like one's, or repeats the text."""
    last = _name(unquote(url.rstrip("/").rpartition("/")[2]))
    return _is_article(url) or (" " in name and f" {last}".endswith(f" {name}"))


def is_unsafe_text(url: str, text: str) -> bool:
    """Whether the text of a link to `url` says that it logs out or deletes."""
    name = plain(text)
    if _text_logs_out(url, name):
        return True
    if name.endswith(_ONLY_AT_THE_START) and name.split()[0] not in DELETE:
        return False
    return _words_beside(name, DELETE) is not None and not _is_title(url, name)
