"""What a page's markup says about its need for a browser, and what a browser has added to it."""

import re
from collections import Counter
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from crawler_project.extract.page import Page

_SCRIPTS = (
    "script:not([type]),script[type=''],script[type*=script i],script[type=module i],"
    "body[onload],iframe[srcdoc]"
)
# Where an application draws itself.
_ROOTS = "main,[role=main],#root,#app,#__next,#__nuxt,#main,#content,#application,app-root"
_CONTAINERS = "main,div[id],section[id],article,ul[id],ol[id],table[id],tbody[id]"
_NOT_TEXT = ["script", "style", "noscript", "template", "title"]
_NOT_CONTENT = ["nav", "header", "footer", "aside", "button", "select", "time", "svg"]
_LITTLE_TEXT, _FEW_LINKS, _LINKS_OF_A_MENU = 100, 3, 30
_MOST_FEATURES, _LONGEST_CODE = 100, 20_000
_STRING = re.compile(r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'""")
_CALL = re.compile(r"(?<![\w$])[A-Za-z_$][\w$]*+(?=\()")
_WITH_A_DIGIT = re.compile(r"\b[A-Za-z_]*+\d\w*")
# A time of day or a long number differs with every look.
_CLOCK = re.compile(r"\d{1,2}:\d\d(?::\d\d)?(?:\.\d+)?(?: ?[ap]m)?|\d{10,}")
_WORD = re.compile(r"\w+")


def has_scripts(page: Page) -> bool:
    return page.tree.css_first(_SCRIPTS) is not None


def may_be_shell(page: Page, is_seed: bool) -> bool:
    """A test that costs nothing, to run before `is_shell`."""
    return len(page.links) <= (_LINKS_OF_A_MENU if is_seed else _FEW_LINKS)


def is_shell(page: Page) -> bool:
    """Whether the page shows next to nothing, and seems to leave the rest to its scripts."""
    tree = page.tree
    if tree.body is None or not has_scripts(page) or page.declared.refresh_to:
        return False
    if tree.css_first("input[type=password],iframe:not(noscript *),object,embed,video,audio"):
        return False
    has_empty_root = any(map(_is_empty, tree.css(_ROOTS)))
    if page.links and (tree.css_first("img:not(noscript *)") or len(page.links) > _FEW_LINKS):
        return has_empty_root and len(_text(page, ["a", *_NOT_CONTENT])) < _LITTLE_TEXT
    text = _text(page, [])
    asks_for_scripts = any("javascript" in each.text().lower() for each in tree.tags("noscript"))
    is_waiting = has_empty_root or asks_for_scripts or not (text or tree.css_first("img,form"))
    return is_waiting and len(text) < _LITTLE_TEXT


def _is_empty(node: LexborNode) -> bool:
    """A word such as "Loading" may stand in for the content."""
    text = node.text(strip=True)
    return not node.css_first("a,img,form") and (not text or text.endswith(("...", "…")))


def features(page: Page) -> list[str]:
    """Return what tells pages apart whose scripts may do different things.

    That is each script, without its version and its data, and each empty container.
    """
    return sorted(set(_features(page)))[:_MOST_FEATURES]


def _features(page: Page) -> Iterator[str]:
    for node in page.tree.css(_SCRIPTS):
        if source := node.attrs.get("src"):
            yield _WITH_A_DIGIT.sub("0", source.partition("?")[0].rpartition("/")[2])
        else:
            code = node.text() if node.tag == "script" else node.attrs.get("onload") or ""
            yield from _CALL.findall(_STRING.sub("", code[:_LONGEST_CODE]))
    for node in page.tree.css(_CONTAINERS):
        first = node.first_child
        if first is None or (first.is_text_node and first.next is None and _is_empty(node)):
            yield f"{node.tag}#{_WITH_A_DIGIT.sub('0', node.id or '')}"


def has_more_text(rendered: Page, plain: Page, overlay_text: str) -> bool:
    """Whether the scripts have added a word, other than in menus, buttons and banners."""
    had = _words(_text(plain, [])) + _words(overlay_text)
    return bool(_words(_text(rendered, _NOT_CONTENT)) - had)


def _words(text: str) -> Counter[str]:
    return Counter(_WORD.findall(_CLOCK.sub(" ", text.casefold())))


def _text(page: Page, left_out: list[str]) -> str:
    tree = page.new_tree()
    tree.strip_tags([*_NOT_TEXT, *left_out], recursive=True)
    return " ".join(tree.body.text(separator=" ").split()) if tree.body else ""
