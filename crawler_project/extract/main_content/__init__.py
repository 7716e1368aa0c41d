"""Find a page's main content by taking away what surrounds it.

`layout` splits the page into blocks of text, `features` describes them, `model` gives each its
chance of being content, `selection` decides, and `pruning` removes the others.
"""

from selectolax.lexbor import LexborHTMLParser, LexborNode


def main_content(tree: LexborHTMLParser) -> LexborNode | None:
    """Prune a normalized tree in place, and return the element that holds the main content."""
    # These import numpy, which a crawl without text must not wait for.
    from crawler_project.extract.main_content.features import Features
    from crawler_project.extract.main_content.layout import Layout
    from crawler_project.extract.main_content.model import stored_model
    from crawler_project.extract.main_content.pruning import prune
    from crawler_project.extract.main_content.selection import select

    body = tree.body
    if body is None:
        return None
    layout = Layout(body)
    if layout.blocks:
        features = Features(layout, tree.head)
        prune(layout, select(features, stored_model().chances(features)).tolist())
    return body
