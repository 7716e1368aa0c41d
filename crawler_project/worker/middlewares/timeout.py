from scrapy import Request, Spider
from scrapy.downloadermiddlewares.downloadtimeout import DownloadTimeoutMiddleware

from crawler_project.worker.middlewares.base import WorkerMiddleware


class TimeoutMiddleware(WorkerMiddleware, DownloadTimeoutMiddleware):
    """Gives a request the crawl's `--timeout`, unless it has the meta key `download_timeout`."""

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        request.meta.setdefault("download_timeout", self.worker.rules.options.timeout)
