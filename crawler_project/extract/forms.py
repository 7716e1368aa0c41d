"""Login forms: finding one on a page, and filling it in."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlencode

import lxml.html
from selectolax.lexbor import LexborNode

from crawler_project.errors import printable
from crawler_project.extract.page import Page
from crawler_project.model.browser import BadForm
from crawler_project.rules import urls

_PASSWORD = "input[type=password i]"
_AROUND = frozenset({"aside", "nav", "header", "footer", "dialog"})
_NOT_CONTENT = _AROUND | {"form", "a", "script", "style", "noscript", "template"}
# A page with more letters than this beside its form and its navigation has content of its own.
_MOST_LETTERS = 600


@dataclass(frozen=True)
class Submission:
    url: str
    content_type: str
    body: bytes
    # False for the first step of a login that asks for the name, and then for the password.
    has_password: bool


def _ancestors(node: LexborNode) -> list[LexborNode]:
    found = []
    while parent := node.parent:
        found.append(node := parent)
    return found


def login_form(page: Page) -> Literal["form", "box"] | None:
    """Return "form" if the page is a login form, and "box" if it has one beside its content.

    A form that sets a password, as its several password fields show, is neither.
    """
    places = []
    for field in page.css(_PASSWORD):
        around = _ancestors(field)
        form = next((node for node in around if node.tag == "form"), None)
        is_new = field.attrs.get("autocomplete") == "new-password"
        if not is_new and (form is None or len(form.css(_PASSWORD)) == 1):
            places.append(_AROUND.isdisjoint(node.tag for node in around))
    if not places:
        return None
    body = page.tree.body
    return "form" if any(places) and body and not _has_content(body) else "box"


def _has_content(body: LexborNode) -> bool:
    letters, left = 0, [body]
    while left and letters <= _MOST_LETTERS:
        for node in left.pop().iter(include_text=True):
            if node.is_text_node:
                letters += len((node.text_content or "").strip())
            elif node.tag not in _NOT_CONTENT:
                left.append(node)
    return letters > _MOST_LETTERS


def fill_in(page: Page, values: Mapping[str, str]) -> Submission | None:
    """Fill in the page's login form as a browser would, or return None if it has none."""
    # Unlike an HTML5 parser, lxml keeps a form's fields inside it where a table is in the way.
    parser = lxml.html.HTMLParser(encoding="utf-8")
    root: Any = lxml.html.document_fromstring(page.html.encode() + b"<p>", parser)
    for field in root.xpath("//*[@form]"):
        for owner in root.xpath("//form[@id=$id]", id=field.get("form"))[:1]:
            if owner not in (field, *field.iterdescendants()):
                owner.append(field)
    form = max(root.forms, key=lambda form: _fitness(form, values), default=None)
    if form is None or not (_fields(form, "password") or values.keys() & form.inputs.keys()):
        return None
    _check(form, values)
    has_password = bool(_fields(form, "password"))
    given = {k: v for k, v in values.items() if has_password or k in form.inputs}
    pairs = [pair for pair in form.form_values() if pair[0] not in given] + list(given.items())
    button: Any = next(iter(_buttons(form)), {})
    if button.get("name") and button.get("name") not in given:
        pairs.append((button.get("name"), button.get("value", "")))
    action = button.get("formaction") or form.get("action")
    url = urls.resolve(action, page.base, page.encoding) if action else page.url
    if url is None or (button.get("formmethod") or form.method).upper() != "POST":
        raise BadForm("its form is not sent by POST, so it needs a script. Add --render auto")
    encoded = [(k, v.encode(page.encoding, "xmlcharrefreplace")) for k, v in pairs]
    if (form.get("enctype") or "").lower() == "multipart/form-data":
        return Submission(url, *_multipart(encoded), has_password)
    body = urlencode(encoded, encoding=page.encoding, errors="xmlcharrefreplace").encode()
    return Submission(url, "application/x-www-form-urlencoded", body, has_password)


def _multipart(pairs: list[tuple[str, bytes]]) -> tuple[str, bytes]:
    boundary = secrets.token_hex(16)
    head = f'--{boundary}\r\nContent-Disposition: form-data; name="%s"\r\n\r\n'
    parts = [(head % name.replace('"', "%22")).encode() + value + b"\r\n" for name, value in pairs]
    body = b"".join(parts) + f"--{boundary}--\r\n".encode()
    return f"multipart/form-data; boundary={boundary}", body


def _fields(form: Any, *kinds: str) -> list[str]:
    return [each.name for each in form.xpath(".//input[@name]") if each.type in kinds]


def _buttons(form: Any) -> list[Any]:
    found = form.xpath("(.//button | .//input[@type])[not(@disabled)]")
    return [each for each in found if each.get("type", "submit").lower() == "submit"]


def _fitness(form: Any, values: Mapping[str, str]) -> tuple[bool, int, int]:
    """The login form has one password field and the given names, and little else to type."""
    typed = _fields(form, "text", "email", "password")
    return len(_fields(form, "password")) == 1, len(values.keys() & set(typed)), -len(typed)


def _check(form: Any, values: Mapping[str, str]) -> None:
    """Refuse to spend a try on a login that cannot work."""
    typed, passwords = _fields(form, "text", "email", "tel", "password"), _fields(form, "password")
    empty = set(typed) - values.keys() - {name for name, value in form.form_values() if value}
    is_misspelt = empty and values.keys() - form.inputs.keys()
    if passwords and (is_misspelt or values.keys().isdisjoint(passwords)):
        raise BadForm(
            f"its form has the fields {printable(', '.join(typed))}, and --login-field names "
            f"{printable(', '.join(values)) or 'none'}"
        )
