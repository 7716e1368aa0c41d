from scrapy import Request
from scrapy.crawler import Crawler

from crawler_project.rules import archive
from crawler_project.worker.context import context_of
from crawler_project.worker.middlewares.base import WorkerMiddleware, add_header, http_url
from crawler_project.worker.requests import Added


class HeadersMiddleware(WorkerMiddleware):
    """Adds the crawl's headers where the request has none of its own.

    They are `Accept`, the credentials of a seed's host, and the conditions of `--again`.
    With `--warc`, it asks only for what a replay tool can read.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._is_compressed = crawler.settings.getbool("COMPRESSION_ENABLED")

    def process_request(self, request: Request) -> None:
        if (url := http_url(request)) is None:
            return
        warc = self.worker.rules.options.warc
        if context := context_of(request):
            headers = archive.replayable_headers(context.headers(url), context.task, warc)
        else:
            # It may be a redirect's copy of a request to another host.
            for name, values in list(dict.items(request.headers)):
                if values and isinstance(values[0], Added):
                    del request.headers[name]
            headers = self.worker.rules.headers(url)
        for name, value in headers.items():
            add_header(request, name, value)
        if warc and self._is_compressed:
            add_header(request, "Accept-Encoding", archive.ACCEPT_ENCODING)
