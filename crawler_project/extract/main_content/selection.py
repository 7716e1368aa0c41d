"""Decide which blocks are the main content.

The model is right about most of the text, and that is all it was trained for. A reader, and a
comparison of two versions, also needs every heading, listing, cell and short line of the content.
The rules here add those.
"""

import re

import numpy as np

from crawler_project.extract.main_content.measures import Flags, Floats, Measures
from crawler_project.extract.main_content.names import BOILERPLATE, HEADING, KINDS, MARGIN, kinds
from crawler_project.extract.main_content.phrases import TOPICS

# A page with so few blocks, or so few different class names, is simpler than any that the model
# has seen. Its markup decides.
_PLAIN_BLOCKS, _PLAIN_NAMES = 15, 8
_LONGEST_PAGER = 200
_LONGEST_VALUE = 500
_SHORTEST_TEXT = 100
_HOME = re.compile(r"(?:https?://[^/]+)?/?|[./]*index\.\w+")
_SIDE_NOTES = kinds("figure", "caption", "byline_name", "meta_name", "teaser_name", "form")
_TEXT = kinds("paragraph", "list", "table", "quote") | HEADING
# A section with such a name is the thing itself. One named "cookies" may be about them.
_NO_SUBJECT = kinds("nav", "dialog", "sidebar_name", "related_name", "share_name", "comment_name")


def select(page: Measures, chances: Floats) -> Flags:
    """Return whether each block is content. At least one is."""
    return _Selection(page, chances).blocks()


class _Selection:
    def __init__(self, page: Measures, chances: Floats) -> None:
        self.page = page
        self.likely = _most_likely(chances, page.size)
        text = page.sums(self.likely * page.size)
        self.share = text / text[0]
        """For each box, its share of the likely text."""
        self.count = page.end - page.start
        self.h1 = page.inside(KINDS["h1"]) > 0
        self.listing = page.inside(KINDS["listing"]) > 0
        self.area = self._content_area()
        self.is_plain = self._is_plain()
        self.marked = self._marked_as_boilerplate()

    def blocks(self) -> Flags:
        page = self.page
        kept = self._plain_content() if self.is_plain else self.likely.copy()
        in_chapters = self._chapters()
        if (document := self._titled_main()).any():
            kept = kept & document | (kept | document) & ~self.marked
        kept |= in_chapters
        kept |= self._in_flow(kept) & ~self.marked
        kept |= self.listing & self.area
        kept &= ~page.within(self._pagers()) | in_chapters
        kept = self._with_whole_tables(kept)
        kept |= self._headings_over(kept)
        kept &= ~page.within(page.boxes_of(kinds("nav", "dialog")) & (self.share <= 0.5))
        if not kept.any():
            return self.likely
        return self._with_title(kept)

    def _content_area(self) -> Flags:
        """The `main` element, or else the smallest box of several blocks around the likely ones."""
        mains = self.page.boxes_of(KINDS["main"]) & (self.share > 0.5)
        if mains.any():
            return self.page.within(mains)
        smallest = np.flatnonzero((self.share == 1) & (self.count > 1)).max(initial=0)
        return self.page.within(np.arange(len(self.share)) == smallest)

    def _marked_as_boilerplate(self) -> Flags:
        page = self.page
        in_part = page.inside(kinds("main", "article", "section")) > 0
        margins = page.boxes_of(MARGIN) & (page.sums(~in_part) > 0)
        # A restaurant's menu has no links.
        menus = page.boxes_of(KINDS["menu_name"]) & (page.sums(page.linked) > 0)
        is_section = page.boxes_of(KINDS["chapter"]) & (page.heading[page.start] > 0)
        named = page.boxes_of(BOILERPLATE & ~KINDS["menu_name"]) | menus
        named &= ~is_section | page.boxes_of(_NO_SUBJECT)
        boxes = (named | margins) & (page.sums(self.listing) == 0)
        # A name may describe the layout around the content, as "sidebar-left" does.
        is_wrapper = self.share > 0.5
        if self.is_plain or self._titled_main().any():
            is_wrapper &= page.sums(self.h1 | (page.inside(KINDS["main"]) > 0)) > 0
        return page.within(boxes & ~is_wrapper)

    def _pagers(self) -> Flags:
        """Bars that only their links give away: a short box with "previous" and "next" in it."""
        page = self.page
        is_link = self._mentions("paging") & (page.linked > 0) & (page.size < 25)
        links = page.sums(is_link * np.array([block.links for block in page.layout.blocks]))
        is_bar = page.boxes_of(KINDS["table"]) | (2 * page.sums(page.linked) > page.box_size)
        is_bar &= (page.box_size < _LONGEST_PAGER) & (page.sums(page.heading) == 0)
        return np.asarray((links > 1) & is_bar & (self.share <= 0.5))

    def _mentions(self, topic: str) -> Flags:
        return np.asarray(self.page.topics & 1 << TOPICS.index(topic) != 0)

    def _is_plain(self) -> bool:
        names = {name.words[1:] for box in self.page.layout.boxes for name in box.names}
        return len(self.likely) <= _PLAIN_BLOCKS or len(names) <= _PLAIN_NAMES

    def _plain_content(self) -> Flags:
        page = self.page
        area = page.inside(KINDS["main"]) > 0
        if area.any():
            return area & ~self.marked | self._posts()
        is_text = (2 * page.linked < page.size) & ~self._mentions("legal")
        content = (self.area | is_text) & ~self.marked | self._posts()
        is_enough = page.size[content].sum() >= min(
            _SHORTEST_TEXT, page.size[self.likely].sum() / 10
        )
        return content if is_enough else content | self.likely

    def _posts(self) -> Flags:
        """On a forum, the comments are the content."""
        posts = self.page.boxes_of(KINDS["comment_name"]) & self.page.boxes_of(KINDS["reply_name"])
        return self.likely & self.page.within(posts)

    def _chapters(self) -> Flags:
        """A manual's page is a tree of sections under an h1, and all in it is content."""
        page = self.page
        chapters = page.boxes_of(KINDS["chapter"]) & self.h1[page.start]
        return page.within(chapters & (self.share[chapters].sum() > 0.5)) & self.area

    def _titled_main(self) -> Flags:
        """A `main` element that starts with the h1, with no wrapper around it, is one document.

        News sites, which declare their pages articles, also put teasers and bylines there.
        """
        page = self.page
        is_parent = page.around[0][page.start] == np.arange(len(page.start))
        mains = page.boxes_of(KINDS["main"]) & self.h1[page.start] & is_parent
        return page.within(mains & (not page.says_article))

    def _in_flow(self, kept: Flags) -> Flags:
        """What stands among the content's own paragraphs and is not mostly links."""
        page, prose = self.page, kept * self.page.prose
        has_paragraphs = np.bincount(page.around[0], prose, len(page.start)) > prose.sum() / 10
        boxes = has_paragraphs[page.parent] & (2 * page.sums(page.linked) < page.box_size)
        boxes[0] = False
        before = np.concatenate(([0], np.cumsum(prose)))
        is_between = before[page.start] > before[page.start[page.parent]]
        is_between &= before[page.end] < before[page.end[page.parent]]
        is_unnamed = [all(not name.words[1:] for name in box.names) for box in page.layout.boxes]
        is_text = page.boxes_of(_TEXT) & np.array(is_unnamed) | page.boxes_of(KINDS["price_name"])
        side_notes = page.within(page.boxes_of(_SIDE_NOTES) & (page.share <= 0.1))
        return page.within(boxes & (is_text | is_between)) & ~side_notes

    def _with_whole_tables(self, kept: Flags) -> Flags:
        """Keep a table of data whole or not at all, so that its cells stay in their columns.

        A table is a layout if it holds a table, a heading, or a cell with most of the text.
        """
        page = self.page
        tables = page.boxes_of(KINDS["table"])
        is_cell = [any(name.words[0] == "<td>" for name in box.names) for box in page.layout.boxes]
        main_cells = np.array(is_cell) & (self.share > 0.5) & (page.box_size > _LONGEST_VALUE)
        tables &= page.sums(np.bincount(page.start[tables], minlength=len(kept))) == 1
        tables &= page.sums(page.heading + page.within(main_cells)) == 0
        is_kept = 4 * page.sums(kept * page.size) > page.box_size
        return kept & ~page.within(tables) | page.within(tables & is_kept)

    def _headings_over(self, kept: Flags) -> Flags:
        is_heading = self.page.heading > 0
        section = np.cumsum(is_heading)
        text = self.page.size * ~is_heading
        is_kept = 2 * np.bincount(section, text * kept) > np.bincount(section, text)
        leads_in = np.append(kept[1:] & (self.marked[1:] | ~self.marked[:-1]), False)
        return np.asarray(is_heading & is_kept[section] & leads_in)

    def _with_title(self, kept: Flags) -> Flags:
        """Keep the last h1 above the text, or else a heading that is the page's title."""
        page = self.page
        text = np.cumsum(kept * page.size)
        site_name = self._site_name()
        above = (2 * text < text[-1]) & ~site_name & (page.inside(KINDS["logo_name"], 0.1) == 0)
        titles = above & (
            self.h1 if (above & self.h1).any() else page.heading * page.of_title > 0.4
        )
        if not (kept & (self.h1 & ~site_name | titles)).any():
            kept[np.flatnonzero(titles)[-1:]] = True
        return kept & ~site_name if (kept & ~site_name).any() else kept

    def _site_name(self) -> Flags:
        """A first h1 that is only a link to the home page names the site, not the page."""
        found = np.zeros_like(self.h1)
        for index in np.flatnonzero(self.h1)[:1]:
            block = self.page.layout.blocks[index]
            found[index] = block.link_size == block.size and bool(_HOME.fullmatch(block.href))
        return found


def _most_likely(chances: Floats, sizes: Floats) -> Flags:
    """Choose the blocks that give the highest expected F1."""
    order = np.argsort(-chances)
    right = np.cumsum((chances * sizes)[order])
    best = (right / (np.cumsum(sizes[order]) + right[-1])).argmax()
    return np.asarray(chances >= chances[order[best]])
