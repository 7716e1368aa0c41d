"""Login forms: finding one on a page, and filling it in."""

import re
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
from crawler_project.rules import urls, walls
from crawler_project.rules.credentials import form_fitness
from crawler_project.startup import lazy_pattern

_PASSWORD = "input[type=password i]"
_AROUND = frozenset({"aside", "nav", "header", "footer", "dialog"})
# `noscript` is content: some forums have all their posts there, beside a hidden login form.
_NOT_CONTENT = _AROUND | {"a", "script", "select", "style", "template"}
# A page with more letters than this beside its form and its navigation has content of its own.
_MOST_LETTERS = 600
# A login page may have a legal notice of this length, but it has few links.
_LONGEST_NOTICE, _FEW_LINKS = 5000, 10
_NOTICE = lazy_pattern(r"authori[sz]ed (?:use|access|person)|by (?:logging|signing) [io]n", re.I)
_TYPED = "input:is(:not([type]), [type=text i], [type=email i], [type=tel i], [type=password i])"
_NOT_TYPED = ("hidden", "checkbox", "radio", "submit", "search")
_USER_NAME = lazy_pattern(r"user|login|mail|identifier|account|^(?:name|uid)$", re.IGNORECASE)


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

    A form that asks for the name first counts. One that sets a password, as its several password
    fields show, does not.
    """
    inputs = [(node, node.attributes) for node in page.tags("input")]
    passwords = [node for node, has in inputs if (has.get("type") or "").lower() == "password"]
    fields = list(filter(_asks_for_password, passwords))
    if any(_is_for_name(has) for _, has in inputs if has.get("type") not in _NOT_TYPED):
        fields += [form for form in page.tags("form") if _asks_for_name(form, page)]
    if not fields:
        return None
    is_central = any(_AROUND.isdisjoint(node.tag for node in _ancestors(each)) for each in fields)
    return "form" if is_central and not _has_content(page) else "box"


def _asks_for_password(field: LexborNode) -> bool:
    form = next((node for node in _ancestors(field) if node.tag == "form"), None)
    is_new = field.attrs.get("autocomplete") == "new-password"
    return not is_new and (form is None or len(form.css(_PASSWORD)) == 1)


def _is_for_name(attributes: Mapping[str, str | None]) -> bool:
    names = (attributes.get(key) for key in ("autocomplete", "type", "name", "id"))
    return any(map(_USER_NAME.search, filter(None, names)))


def _asks_for_name(form: LexborNode, page: Page) -> bool:
    """A newsletter's form has one such field too, so something must say that this is a login."""
    typed = form.css(_TYPED)
    if len(typed) != 1:
        return False
    if not _is_for_name(typed[0].attributes) or form.css_first(f"{_PASSWORD}, textarea"):
        return False
    buttons = form.css("button, input[type=submit i]")
    return (
        "username" in typed[0].attrs.sget("autocomplete")
        or walls.looks_like_login(form.attrs.get("action") or "")
        or any(walls.says_log_in(each.text() or each.attrs.get("value") or "") for each in buttons)
        or _is_titled_login(page)
    )


def _is_titled_login(page: Page) -> bool:
    return any(map(walls.says_log_in, (page.title or "", *(h.text() for h in page.css("h1")[:3]))))


def _has_content(page: Page) -> bool:
    """Whether the page has more to read than a login page has."""
    texts = _content_texts(page)
    letters = sum(map(len, texts))
    if letters <= _MOST_LETTERS:
        return False
    if letters > _LONGEST_NOTICE:
        return True
    if _is_titled_login(page):
        return False
    is_notice = not page.css("h1, h2, article") or _NOTICE.search(" ".join(texts))
    return not (is_notice and len(page.links) <= _FEW_LINKS)


def _content_texts(page: Page) -> list[str]:
    """Return the texts outside login forms and navigation, up to the length of any notice."""
    texts: list[str] = []
    letters, left = 0, [page.tree.body] if page.tree.body else []
    while left and letters <= _LONGEST_NOTICE:
        for node in left.pop().iter(include_text=True):
            if node.is_text_node:
                texts.append((node.text_content or "").strip())
                letters += len(texts[-1])
            elif node.tag not in _NOT_CONTENT and not _is_login_form(node, page):
                left.append(node)
    return texts


def _is_login_form(node: LexborNode, page: Page) -> bool:
    """Other forms can hold the content, as those with a tick box for each post do."""
    return node.tag == "form" and bool(node.css_first(_PASSWORD) or _asks_for_name(node, page))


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
    typed = _fields(form, "text", "email", "password")
    return form_fitness(len(_fields(form, "password")), len(values.keys() & set(typed)), len(typed))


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
