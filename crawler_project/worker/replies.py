"""What Scrapy's downloader gives, as a `Reply`."""

from scrapy import exceptions
from scrapy.http import Response

from crawler_project.errors import printable
from crawler_project.model.http import FetchError, Reply

# The first that fits gives the code, and whether another try may help.
_CODES: tuple[tuple[type[BaseException], str, bool], ...] = (
    (exceptions.IgnoreRequest, "ignored", False),
    (exceptions.DownloadTimeoutError, "timeout", True),
    (exceptions.CannotResolveHostError, "dns", True),
    (exceptions.ResponseDataLossError, "truncated", True),
    (exceptions.DownloadCancelledError, "too-large", False),
    (exceptions.DownloadConnectionRefusedError, "connection", True),
    (exceptions.DownloadFailedError, "connection", True),
    (OSError, "connection", True),
)


def reply_of(result: Response | BaseException) -> Reply:
    if isinstance(result, Response):
        headers = [
            (name.decode("latin-1"), value.decode("latin-1"))
            for name, values in result.headers.items()
            for value in values
        ]
        return Reply(result.status, headers, result.body, result.body)
    if isinstance(result, FetchError):
        return Reply(error=result)
    details = printable(str(result)) or type(result).__name__
    for kind, code, transient in _CODES:
        if isinstance(result, kind):
            return Reply(error=FetchError(code, details, transient=transient))
    if type(result).__module__.startswith("twisted."):
        return Reply(error=FetchError("connection", details, transient=True))
    return Reply(error=FetchError("crashed", f"{type(result).__name__}: {details}"))
