"""Finding a script's redirect without running the script."""

import re

from crawler_project.extract.page import Page

_SCRIPTS = "script:not([src]):is(:not([type]), [type*=javascript i], [type=module i]), body[onload]"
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
_ASSIGNMENT = re.compile(rb"location(?:(?:\.href)?\s*=|\.(?:replace|assign)\()")


def may_redirect(body: bytes) -> bool:
    """A cheap test, to run before `script_redirect`."""
    return bool(_ASSIGNMENT.search(body))


def script_redirect(page: Page) -> str | None:
    """Return where an inline script sends every visitor, as it is written.

    A redirect that depends on a condition or a click does not count.
    """
    for node in page.tree.css(_SCRIPTS):
        code = node.text() if node.tag == "script" else node.attrs.get("onload") or ""
        if len(code) > _LONGEST_CODE or "location" not in code:
            continue
        code = _COMMENT_OR_STRING.sub(lambda found: found["string"] or "", code)
        if redirect := _REDIRECT.search(code):
            before = _SURE_FUNCTION.sub("", _STRING.sub("", code[: redirect.start()]))
            if not _CONDITION.search(before):
                return redirect["target"].replace("\\/", "/")
    return None
