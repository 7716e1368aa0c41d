"""Response heads that browsers accept and HTTP libraries refuse, repaired for the latter."""

import re

HEAD_END = re.compile(rb"\n\r?\n")
MAX_HEAD_SIZE = 256 * 1024

_NAME = rb"[\w!#$%&'*+.^`|~-]+"
_CONTROLS = rb"\x00-\x08\x0a-\x1f\x7f"
_TIDY = re.compile(rb"HTTP/[^\r\n]*(?:\r\n%s:[^%s]*)*\r\n\r\n" % (_NAME, _CONTROLS))
_FIELD = re.compile(rb"(%s)[ \t]*:(.*)" % _NAME, re.DOTALL)
_FRAMING = re.compile(rb"\n(content-length|transfer-encoding):[ \t]*([^\r]*)", re.IGNORECASE)
_LENGTH_FIELD = re.compile(rb"\r\ncontent-length:[^\r]*", re.IGNORECASE)
_INTERIM = re.compile(rb"HTTP/\S+ +1(?!01)\d\d")


def may_go_on(start: bytes) -> bool:
    """Whether it is worth waiting for the rest of a head that starts like this."""
    return b"HTTP/".startswith(start[:5]) and len(start) < MAX_HEAD_SIZE


def is_interim(head: bytes) -> bool:
    """Whether the real response is yet to come, as after 103 Early Hints."""
    return bool(_INTERIM.match(head))


def repaired(head: bytes) -> tuple[bytes, int | None]:
    """Take a head with its closing blank line. Return it tidied, and its body's length if fixed."""
    if not _TIDY.fullmatch(head):
        status, *lines = re.split(rb"\r?\n", re.sub(rb"\r?\n[ \t]+", b" ", head.strip()))
        fields = (b"%s:%s" % match.groups() for match in map(_FIELD.match, lines) if match)
        cleaned = (re.sub(b"[%s]" % _CONTROLS, b" ", field) for field in fields)
        head = b"\r\n".join((status, *cleaned, b"", b""))

    framing = _FRAMING.findall(head)
    lengths = [value for name, value in framing if name[:1] in b"cC"]
    chunked = any(b"chunked" in value.lower() for _, value in framing)
    if not lengths:
        return head, None
    if len(framing) == 1 and lengths[0].isdigit() and len(lengths[0]) < 19:
        return head, int(lengths[0])
    stated = {part.strip() for value in lengths for part in value.split(b",")}
    numbers = {int(part) for part in stated if part.isdigit() and len(part) < 19}
    if len(numbers) > 1 and not chunked:
        return head, None  # browsers refuse this too
    head = _LENGTH_FIELD.sub(b"", head)
    if chunked or not numbers:
        return head, None
    head = re.sub(rb"(?i)\r\ntransfer-encoding:[^\r]*", b"", head)
    return head[:-2] + b"Content-Length: %d\r\n\r\n" % min(numbers), min(numbers)
