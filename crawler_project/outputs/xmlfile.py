"""Items as an XML document: `<items>`, an `<item>` for each, and an element for each field."""

import json
import re
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any

from crawler_project.outputs.atomic import open_output

_TAG = re.compile(r"(?!xml)[a-z_][\w.-]*", re.ASCII | re.IGNORECASE)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# A parser would turn these into other white space.
_IN_TEXT = {ord("\r"): "&#13;"}
_IN_ATTRIBUTE = _IN_TEXT | {ord("\n"): "&#10;", ord("\t"): "&#9;"}


def write_items(path: Path, items: Iterable[dict[str, Any]]) -> int:
    count = 0
    with open_output(path) as file:
        file.write(b'<?xml version="1.0" encoding="UTF-8"?>\n<items>\n')
        for item in items:
            file.write(_element("item", item).encode() + b"\n")
            count += 1
        file.write(b"</items>\n")
    return count


def _element(key: str, value: Any) -> str:
    if _TAG.fullmatch(key):
        return f"<{key}>{_content(value)}</{key}>"
    return f'<field name="{_escaped(key, _IN_ATTRIBUTE)}">{_content(value)}</field>'


def _content(value: Any) -> str:
    match value:
        case None:
            return ""
        case str():
            return _escaped(value, _IN_TEXT)
        case dict():
            return "".join(_element(key, each) for key, each in value.items())
        case list():
            return "".join(_element("value", each) for each in value)
    return json.dumps(value)


def _escaped(text: str, white_space: dict[int, str]) -> str:
    return escape(_NOT_IN_XML.sub("\ufffd", text)).translate(white_space)
