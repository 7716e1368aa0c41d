"""A page's text and targets, without what surrounds the content.

This runs on the event loop, so it is far cheaper than `main_content`, and keeps more.
Python looks only at elements that can hold blocks. The parser's selectors find the others.
"""

# ruff: noqa: SIM905

from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler_project.extract.marks import elements
from crawler_project.extract.marks.elements import TAGS, Place, kind_of, kind_of_element, source
from crawler_project.extract.marks.names import KINDS, Kind
from crawler_project.extract.marks.words import NODE_BREAK
from crawler_project.extract.page import Page

# Sizes of text, in characters without whitespace.
_NOTHING, _LITTLE, _MUCH = 12, 200, 1500
# Judging an element reads all its text, so only this many judged ones may nest.
_MAX_JUDGED = 4

_PLACES: dict[str | None, Place] = {
    "main": Place.MAIN,
    **dict.fromkeys(("article", "section", "blockquote", "figure"), Place.ARTICLE),
}
_SUBHEADINGS = frozenset("h2 h3 h4 h5".split())
_NOT_ENTERED = _SUBHEADINGS.union(
    "p a span h1 h6 pre code b i em strong img svg br hr button input label select picture li dt"
    " time small sup math script style -comment".split()
)
_PLAIN = Kind.PLAIN
_LABELS = frozenset(("p", "span", "a", "small"))
_INLINE_KINDS = frozenset((Kind.HIDDEN, Kind.COUNTER, Kind.EXTRA))
_REMOVABLE = (
    "script,style,time,[hidden],[style*=none],[style*=hidden],.hidden,[class*=view],[class|=age]"
)
_WITH_TARGET = "a,img,iframe,video,audio,source,template"


def page_content(tree: LexborHTMLParser) -> tuple[str, list[str]]:
    """Return the content's text, and the targets of its links and images. This edits the tree."""
    body = tree.body
    if body is None:
        return "", [frame.attrs.sget("src") for frame in tree.tags("frame")]
    mains = tree.tags("main") or body.css("[role=main]")
    main = mains[0] if len(mains) == 1 else None
    heading = (main and main.css_first("h1")) or _page_heading(body, bool(mains))
    reader = _Reader(heading, *mains[:5])
    if main and (heading is None or main.mem_id in _ancestor_ids(heading)):
        reader.read(main, Place.MAIN)
        for node in body.iter():
            if elements.is_streamed(node) and node.mem_id not in reader.wrappers:
                reader.read(node, Place.MAIN)
        if reader.size < _MUCH and main.mem_id != body.mem_id:
            main.decompose(recursive=False)
            reader.read_if_larger(body)
    else:
        reader.read(body, Place.PAGE)
    text = NODE_BREAK.join(reader.texts)
    if reader.size < _NOTHING and not any(map(str.isdigit, text[:1000])):
        # A script will build the page from these.
        text += "".join(script.text() for script in reader.json_scripts)
    return text, reader.targets


def all_content(page: Page) -> tuple[str, list[str]]:
    """Like `page_content`, for all of `main`, or else of the body. This edits the tree."""
    tree = page.tree
    tree.strip_tags(["script", "style"])
    for main in tree.tags("main")[:1]:
        if len(text := main.text(skip_empty=True)) > 2 * _MUCH:
            nodes = main.css("a[href],img")
            return text, [n.attrs.sget("href") if n.tag == "a" else source(n) for n in nodes]
    text = tree.body.text(skip_empty=True) if tree.body else ""
    if len(text) < _LITTLE:  # a script will build the page
        text += "".join(node.text() for node in page.new_tree().css("script[type*=json]"))
    return text, [*page.hrefs, *map(source, tree.tags("img"))]


def _page_heading(body: LexborNode, has_main: bool) -> LexborNode | None:
    """Return the first h1 that does not name the site, as one in a header or a link may."""
    headings = [each for each in body.css("h1")[:3] if not each.css_first("a[href]")]
    for heading in headings:
        if Kind.HEADER not in map(kind_of_element, _ancestors(heading)):
            return heading
    if headings and not has_main and not body.css_first("article"):
        is_beside_menu = headings[0].parent and headings[0].parent.css_first("nav, ul")
        return None if is_beside_menu else headings[0]
    return None


def _ancestors(node: LexborNode | None) -> Iterator[LexborNode]:
    while node and node.is_element_node:
        yield node
        node = node.parent


def _ancestor_ids(node: LexborNode | None) -> set[int]:
    return {each.mem_id for each in _ancestors(node)}


class _Reader:
    """`content` has elements that are surely content. What they are in stays, whatever its name."""

    def __init__(self, *content: LexborNode | None) -> None:
        self.texts: list[str] = []
        # Of the text, counted only as far as it matters.
        self.size = 0
        self.targets: list[str] = []
        self.json_scripts: list[LexborNode] = []
        self.wrappers: set[int] = set().union(*map(_ancestor_ids, content))

    def read(self, root: LexborNode, place: Place) -> None:
        removed = self._remove_blocks(root, place)
        self._add(root)
        size = self.size
        for node, kind in removed:
            if _was_content(node, kind, size):
                self._remove_blocks(node, place)
                self._add(node)

    def read_if_larger(self, rest: LexborNode) -> None:
        """Some pages put only a heading or a form in `main`, and the content beside it."""
        if self.size >= _NOTHING and len(rest.text()) < _MUCH:
            return
        other = _Reader()
        other.read(rest, Place.PAGE)
        self.json_scripts += other.json_scripts
        if self.size == 0 or other.size > max(_MUCH, 3 * self.size):
            self.texts += other.texts
            self.size += other.size
            self.targets += other.targets

    def _remove_blocks(self, root: LexborNode, place: Place) -> list[tuple[LexborNode, Kind]]:
        removed = []
        pending = [(root, place, 0)]
        headings = []
        while pending:
            parent, place, judged = pending.pop()
            for node in parent.iter():
                tag = node.tag
                if tag in _NOT_ENTERED:
                    if tag in _LABELS:
                        has = node.attributes
                        kind = KINDS[has.get("class") or has.get("id")] if has else _PLAIN
                        if kind and self._is_noise(node, kind):
                            node.decompose(recursive=False)
                    elif tag in _SUBHEADINGS:
                        headings.append(node)
                    continue
                has = node.attributes
                kind = kind_of(tag, has) if has else TAGS.get(tag, _PLAIN)
                if not kind or judged == _MAX_JUDGED or node.mem_id in self.wrappers:
                    if not (place and tag == "table"):  # there it has data, not a layout
                        pending.append((node, _PLACES.get(tag) or place, judged))
                elif elements.is_outside(node, kind, place):
                    node.decompose(recursive=False)
                    removed.append((node, kind))
                else:
                    pending.append((node, _PLACES.get(tag) or place, judged + 1))
        for node in elements.suggestions(headings):
            if node.mem_id not in self.wrappers and node.mem_id != root.mem_id:
                node.decompose(recursive=False)
        return removed

    def _is_noise(self, node: LexborNode, kind: Kind) -> bool:
        """Like `is_outside`, for the kinds that do not depend on an element's place."""
        return (
            kind in _INLINE_KINDS
            and node.mem_id not in self.wrappers
            and elements.is_outside(node, kind, Place.MAIN)
        )

    def _add(self, root: LexborNode) -> None:
        for node in root.css(_REMOVABLE):
            tag = node.tag
            if tag == "script" and "json" in node.attrs.sget("type"):
                self.json_scripts.append(node)
            if tag == "time":
                is_removed = elements.is_age(node)
            else:
                is_removed = tag in ("script", "style") or self._is_noise(
                    node, kind_of_element(node)
                )
            if is_removed and node.mem_id != root.mem_id:
                node.decompose(recursive=False)
        self._add_text(root)
        for node in root.css(_WITH_TARGET):
            tag = node.tag
            if tag == "a":
                self.targets.append(node.attrs.sget("href").strip())
            elif tag != "template":
                self.targets.append(source(node))
            elif "shadowrootmode" in node.attrs:
                for shadow in node.template_fragments()[:1]:
                    shadow.strip_tags(["script", "style"])
                    self._add_text(shadow)

    def _add_text(self, node: LexborNode) -> None:
        text = node.text(separator=NODE_BREAK, skip_empty=True)
        self.texts.append(text)
        self.size += elements.size(text[: 4 * _MUCH])


def _was_content(node: LexborNode, kind: Kind, kept: int) -> bool:
    """Whether a removed element holds the content after all. `kept` is the size of the rest.

    Its name may mislead, as "post-and-ads" does, or its end tag may be missing.
    """
    if kept == 0:
        return kind is not Kind.HIDDEN or elements.prose_size(node) > _LITTLE
    if kind is Kind.TEASERS:
        return kept < 2 * _LITTLE
    if kind in (Kind.SIDEBAR, Kind.EXTRA) and node.tag in ("div", "section", "td"):
        return kept < 2 * _MUCH and elements.text_size(node) > max(_MUCH, kept)
    return kept < _LITTLE and elements.prose_size(node) > _MUCH
