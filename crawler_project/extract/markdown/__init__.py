"""A page's main content as CommonMark with pipe tables.

`normalize` rewrites the tree to what a reader sees, `main_content` prunes it, and `to_markdown`
writes what is left.
"""

from collections.abc import Callable

from selectolax.lexbor import LexborHTMLParser

from crawler_project.extract.main_content import main_content
from crawler_project.extract.markdown.convert import to_markdown
from crawler_project.extract.markdown.normalize import normalize
from crawler_project.rules import urls


def page_markdown(
    tree: LexborHTMLParser,
    url: str,
    title: str | None,
    note: Callable[[str], None],
    is_whole: bool = False,
) -> str:
    """Return the Markdown of the page at `url`. This takes `tree` apart.

    `title` heads the text if nothing else does. `note` is told what could not be kept.
    With `is_whole`, what surrounds the main content is kept too.
    """
    base = tree.css_first("base[href]:not(svg *)")
    base_url = (base and urls.parse(base.attrs.sget("href"), url)) or url
    normalize(tree, note)
    return to_markdown(tree.body if is_whole else main_content(tree), base_url, title, note)
