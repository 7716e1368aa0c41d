"""Errors meant for users, and how foreign text is made safe to show in them."""

import logging
import re
from importlib.util import find_spec

# All between "//" and the last "@" before the path; and a password with a "/" in it.
_USERINFO = re.compile(r"//(?P<user>[^/:@]*:)?[^/]*@")
# After a host and its port, an "@" belongs to the path or the query.
_HOST_AND_PORT = r"(?:localhost|[\w-]++\.[\w.-]++|\[[\da-f:]++\]):\d{1,5}/"
_LOOSE_USERINFO = re.compile(rf"(?P<user>(?:^|//|\s)(?!{_HOST_AND_PORT})[^/:@\s]*):(?!//)\S*@")
_URL_PASSWORD = re.compile(r"((?://|\s)[^/:@\s]*:)[^/\s]*@")
_PASSWORD_PARAMETER = re.compile(r"(password=)[^&\s]*", re.IGNORECASE)


class CrawlError(Exception):
    """Something the user can put right. The message says what, and how."""


class UsageError(CrawlError, ValueError):
    """An option or argument that makes no sense."""


def printable(text: str, limit: int = 300) -> str:
    """Return `text` fit for a terminal or a log: one line, no controls, no password."""
    text = _USERINFO.sub(r"//\g<user>***@", text[: limit + 2000])
    text = _LOOSE_USERINFO.sub(r"\g<user>:***@", text)
    text = _PASSWORD_PARAMETER.sub(r"\1***", text)
    if len(text) > limit:
        text = text[:limit] + "..."
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def hide_passwords(record: logging.LogRecord) -> bool:
    """A logging filter. Scrapy logs a request with its whole URL."""
    message = record.getMessage()
    if (hidden := _URL_PASSWORD.sub(r"\1***@", message)) != message:
        record.msg, record.args = hidden, ()
    if record.exc_info:
        traceback = logging.Formatter().formatException(record.exc_info)
        record.exc_text = _URL_PASSWORD.sub(r"\1***@", traceback)
    return True


def require(module: str, extra: str, purpose: str) -> None:
    """Check that an optional library is installed, without importing it."""
    if find_spec(module) is None:
        raise CrawlError(
            f"{purpose} needs {module}. Install it with: pip install 'crawler-project[{extra}]'"
        )
