"""What the browser asks of a crawl, and what it gives back."""

from dataclasses import dataclass, field

from crawler_project.model.http import Headers

# localStorage, by origin.
Storage = dict[str, dict[str, str]]


class BadForm(Exception):
    """Says why a login form cannot be filled in."""


@dataclass(slots=True)
class BrowserRequest:
    url: str
    # Chromium's resource type, such as "Script", "XHR" or "Document".
    kind: str
    # The URL of the page or frame that asks.
    asked_by: str
    method: str = "GET"
    headers: Headers = field(default_factory=list)
    body: bytes = b""


@dataclass(frozen=True, slots=True)
class Resource:
    """A response as the browser gets it, with its content codings undone."""

    status: int
    headers: Headers
    body: bytes


@dataclass(slots=True)
class Rendered:
    """A page after its scripts have run."""

    # Where it says that it is, which a script can change.
    url: str
    # With the content of its shadow roots and frames in their places.
    html: str
    # The text of what floats over the page, such as a cookie banner.
    overlay_text: str = ""
    # Where it tried to send the browser.
    leaves_for: str | None = None
    # False if it was read at a limit, while it was still loading or changing.
    is_settled: bool = True


@dataclass(slots=True)
class AfterLogin:
    """A tab, once its login form has been sent and it has settled."""

    rendered: Rendered
    storage: Storage
    shows_password_field: bool
    # Whether it still has the address of the form.
    is_same_page: bool
