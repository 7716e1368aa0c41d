"""Which files other than HTML have text, and the limits of extraction."""

from crawler_project.model.text import Kind

# For one document, in seconds.
TIME_LIMIT = 30.0
# Of that, the CPU time for the selectors of a job's caller.
SELECTOR_TIME_LIMIT = 2.0
# In characters.
MAX_TEXT_LENGTH = 10_000_000
_LEAST_MEMORY = 2**30

_PDF_TYPES = ("application/pdf", "application/x-pdf")
_PLAIN_TYPES = ("text/plain", "text/markdown", "text/x-markdown")
_UNKNOWN_TYPES = ("", "application/octet-stream", "binary/octet-stream")


def memory_limit(memory: int) -> int:
    """Return the bytes that extraction may use in a crawl with this `--memory`."""
    return max(_LEAST_MEMORY, 4 * memory)


def starts_like_pdf(start: bytes) -> bool:
    return start[:1024].lstrip().startswith(b"%PDF-")


def kind_of_file(url: str, media_type: str, start: bytes) -> Kind | None:
    """`start` is the start of the body, or empty if that is not known."""
    if media_type in _PDF_TYPES or starts_like_pdf(start):
        return "pdf"
    if media_type in _UNKNOWN_TYPES:
        path = url.partition("?")[0].lower()
        if path.endswith(".pdf"):
            return "pdf"
        return "plain" if path.endswith((".md", ".markdown", ".txt")) else None
    return "plain" if media_type in _PLAIN_TYPES else None
