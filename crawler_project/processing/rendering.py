"""A page with and without its scripts: what rendering has changed, and how that is recorded."""

from collections import Counter
from dataclasses import dataclass, field

from crawler_project.extract import scripts
from crawler_project.extract.page import Page
from crawler_project.model.browser import Rendered
from crawler_project.rules.crawl import Rules
from crawler_project.rules.walls import Look


@dataclass(slots=True)
class Rendering:
    """What happened to a page in the browser."""

    # Why the page counts as failed, as the details of a record's error.
    error: str = ""
    # What it adds to the crawl's counters, without their prefix.
    counts: Counter[str] = field(default_factory=Counter)
    # An example for the warning `needs-javascript`.
    warning: str = ""
    # Whether the page that is read is the rendered one, and not the server's.
    is_used: bool = False
    # In a crawl with a session: what the rendered page says about that.
    look: Look | None = None


def differs(plain: Page, page: Page, rendered: Rendered, rules: Rules) -> bool:
    """Whether `page`, which is `rendered` as it is parsed, has what the plain one lacks."""
    new_links = (url for url in page.links if url not in plain.links and url != page.url)
    return (
        any(map(rules.scope.is_own, new_links))
        or any(page.select(each) != plain.select(each) for each in rules.selections)
        or bool(page.title and not plain.title)
        or scripts.has_more_text(page, plain, rendered.overlay_text)
    )
