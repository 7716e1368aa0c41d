"""Reads the values of `--proxy`: a proxy as people write it, or `@FILE` with one on each line."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

# The kinds of proxy that the HTTP client can use.
SCHEMES = ("http", "https")

_MOST_BYTES = 2**22
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SCHEME = r"(?:(?P<scheme>[a-z][a-z0-9+.-]*)://)?"
_HOST = r"(?P<host>\[[0-9a-f:.]+\]|[a-z0-9_.-]+)"
_PORT = r"(?P<port>[0-9]{1,5})"
_URL = re.compile(
    rf"{_SCHEME}(?:(?P<login>[^\s:,;]*(?::(?!//)\S*)?)@)?{_HOST}:{_PORT}/?", re.IGNORECASE
)
# As vendors write it.
_FIELDS = re.compile(
    rf"{_SCHEME}{_HOST}:{_PORT}:(?P<user>[^\s:]+):(?P<password>\S+)", re.IGNORECASE
)
# Between the proxies of one value. A password may have a comma in it too.
_BETWEEN = re.compile(r"\s+|,(?=https?://)|,(?![^@]*@)(?=[\w.-]+:[0-9]+(?:,|$))", re.IGNORECASE)
_COMMENT = re.compile(r"(?:^|\s)#.*")
_AROUND = " \t\u00a0\u200b\ufeff\x1a,;"


def read(value: object) -> list[str]:
    """Return each proxy as SCHEME://[USER:PASSWORD@]HOST:PORT.

    Raise ValueError. Its text never repeats a proxy, because any part may be a password.
    """
    text = str(value).strip()
    if text.startswith("@"):
        return _read_file(text[1:])
    return [_parse(part.strip(",")) for part in _BETWEEN.split(text)]


def _parse(text: str) -> str:
    url, fields = _URL.fullmatch(text), _FIELDS.fullmatch(text)
    if not (match := url or fields) or not 0 < int(match["port"]) < 65536:
        raise ValueError("must look like HOST:PORT, HOST:PORT:USER:PASSWORD or a URL with a port")
    scheme = (match["scheme"] or "http").lower()
    if scheme not in SCHEMES:
        kind = "SOCKS is" if scheme.startswith("socks") else "others are"
        raise ValueError(f"must be an http:// or https:// proxy; {kind} not supported")
    if url:
        login = unquote_to_bytes((url["login"] or "").encode(errors="surrogateescape"))
    else:
        login = f"{match['user']}:{match['password']}".encode(errors="surrogateescape")
    userinfo = quote(login, safe=":") + "@" if login else ""
    return f"{scheme}://{userinfo}{match['host'].lower()}:{int(match['port'])}"


def _is_proxy(text: str) -> bool:
    return bool(_URL.fullmatch(text) or _FIELDS.fullmatch(text))


def _proxy_in(line: str) -> str:
    """A table's row has a whole proxy in one cell; or host, port, and maybe user and password."""
    if _is_proxy(line):
        return line
    gap = re.search(r"[,;\t]", line)
    row = next(csv.reader([line], delimiter=gap[0] if gap else ",", skipinitialspace=True))
    cells = [text for cell in row if (text := cell.strip(_AROUND))]
    if len(whole := list(filter(_is_proxy, cells))) == 1:
        return whole[0]
    return ":".join(cells) if len(cells) in (2, 4) else line


def _read_file(name: str) -> list[str]:
    proxies: list[str] = []
    for number, line in _lines(name):
        # A title or a header has no sign of a host, a port or a password.
        if proxies or re.search(r"@|//|\w\.\w|\w[:,;\t]\d", line):
            try:
                proxies.append(_parse(_proxy_in(line)))
            except ValueError as error:
                raise ValueError(f"cannot use line {number} of {name}: it {error}") from None
    if not proxies:
        raise ValueError(f"found no proxy in {name}: write one on each line, as HOST:PORT")
    return proxies


def _lines(name: str) -> Iterator[tuple[int, str]]:
    import charset_normalizer

    try:
        with Path(name).expanduser().open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot read {name}: {error.strerror}") from None
    # The default threshold is made for prose, and rejects some lists of addresses.
    text = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=5.0).best()
    if text is None or len(data) > _MOST_BYTES:
        raise ValueError(f"cannot read {name}: it is not a text file of up to 4 MB")
    for number, line in enumerate(str(text).splitlines(), 1):
        if line := _COMMENT.sub("", line.strip(_AROUND)).strip(_AROUND):
            yield number, line[: csv.field_size_limit()]
