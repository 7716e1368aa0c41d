"""A page's main content as CommonMark with pipe tables."""

from collections.abc import Callable

from selectolax.lexbor import LexborHTMLParser

from crawler_project.extract.main_content import main_content
from crawler_project.extract.markdown.normalize import normalize
from crawler_project.rules import urls


def page_markdown(
    tree: LexborHTMLParser, url: str, title: str | None, note: Callable[[str], None]
) -> str:
    """Return the Markdown of the page at `url`. This takes `tree` apart.

    `title` heads the text if nothing else does. `note` is told what could not be kept.
    """
    from crawler_project.extract.markdown.convert import to_markdown

    base = tree.css_first("base[href]:not(svg *)")
    base_url = (base and urls.parse(base.attrs.sget("href"), url)) or url
    normalize(tree, note)
    content = main_content(tree)
    return to_markdown((content and content.inner_html) or "", base_url, title, note)
