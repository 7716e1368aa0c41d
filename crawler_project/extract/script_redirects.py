"""Finding a script's redirect without running the script."""

import re
from collections.abc import Iterator

from crawler_project.extract.page import Page

_LONGEST_CODE = 1000
_REDIRECT = re.compile(
    r"(?<![\w$.])(?:(?:window|document|top|parent|self)\.)*location"
    r"""(?:(?:\.href)?\s*=|\.(?:replace|assign)\()\s*(["'`])(?P<target>[^"'`]+)"""
)
_STRING = re.compile(r""""[^"\n]*"|'[^'\n]*'|`[^`]*`""")
_COMMENT_OR_STRING = re.compile(rf"(?P<string>{_STRING.pattern})|//.*|/\*(?s:.*?)\*/")
# A function that a timer or the page's load runs is as sure to run as the code around it.
_SURE_FUNCTION = re.compile(r"(?:setTimeout\(|onload\s*=)\s*(?:function\s*\(\)|\(\)\s*=>)")
_CONDITION = re.compile(r"\b(?:if|case|catch|function)\b|=>|\?|&&|\|\|")


def script_redirect(page: Page) -> str | None:
    """Return where an inline script sends every visitor, as it is written.

    A redirect that depends on a condition or a click does not count.
    """
    for code in _inline_scripts(page):
        if len(code) > _LONGEST_CODE or "location" not in code:
            continue
        code = _COMMENT_OR_STRING.sub(lambda found: found["string"] or "", code)
        if redirect := _REDIRECT.search(code):
            before = _SURE_FUNCTION.sub("", _STRING.sub("", code[: redirect.start()]))
            if not _CONDITION.search(before):
                return redirect["target"].replace("\\/", "/")
    return None


def _inline_scripts(page: Page) -> Iterator[str]:
    if body := page.tree.body:
        yield body.attributes.get("onload") or ""
    for node in page.tree.tags("script"):
        attributes = node.attributes
        kind = (attributes.get("type") or "module").lower()
        if "src" not in attributes and (kind == "module" or "javascript" in kind):
            yield node.text()
