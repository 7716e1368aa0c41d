"""Finding a script's redirect without running the script."""

from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from crawler_project.extract.page import Page
from crawler_project.startup import lazy_pattern

_LONGEST_CODE = 1000
_REDIRECT = lazy_pattern(
    r"(?<![\w$.])(?:(?:window|document|top|parent|self)\.)*location"
    r"""(?:(?:\.href)?\s*=|\.(?:replace|assign)\()\s*(["'`])(?P<target>[^"'`]+)"""
)
_STRING = lazy_pattern(r""""[^"\n]*"|'[^'\n]*'|`[^`]*`""")
_COMMENT_OR_STRING = lazy_pattern(rf"(?P<string>{_STRING.pattern})|//.*|/\*(?s:.*?)\*/")
# A function that a timer or the page's load runs is as sure to run as the code around it.
_SURE_FUNCTION = lazy_pattern(r"(?:setTimeout\(|onload\s*=)\s*(?:function\s*\(\)|\(\)\s*=>)")
_CONDITION = lazy_pattern(r"\b(?:if|case|catch|function)\b|=>|\?|&&|\|\|")


def script_redirect(page: Page) -> str | None:
    """Return where an inline script sends every visitor, as it is written.

    A redirect that depends on a condition or a click does not count.
    """
    for code in _scripts_with_location(page):
        code = _COMMENT_OR_STRING.sub(lambda found: found["string"] or "", code)
        if redirect := _REDIRECT.search(code):
            before = _SURE_FUNCTION.sub("", _STRING.sub("", code[: redirect.start()]))
            if not _CONDITION.search(before):
                return redirect["target"].replace("\\/", "/")
    return None


def _scripts_with_location(page: Page) -> Iterator[str]:
    for node in (*filter(None, [page.tree.body]), *page.tree.tags("script")):
        code = node.text() if node.tag == "script" else node.attributes.get("onload") or ""
        if len(code) <= _LONGEST_CODE and "location" in code and _is_run(node):
            yield code


def _is_run(node: LexborNode) -> bool:
    kind = node.attrs.sget("type", "module").lower()
    return "src" not in node.attrs and (kind == "module" or "javascript" in kind)
