from typing import Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.retry import RetryMiddleware as ScrapyRetry
from scrapy.http import Response
from scrapy.settings import BaseSettings

from crawler_project.rules import retry
from crawler_project.worker import config
from crawler_project.worker.context import context_of
from crawler_project.worker.handler import schemes_of_our_handler
from crawler_project.worker.replies import own_reply
from crawler_project.worker.worker import Worker, worker_of

# Only Scrapy's own handler raises it, and loading that one takes a tenth of a second.
_TUNNEL_ERROR = "scrapy.core.downloader.handlers.http11.TunnelError"


def most_retries(request: Request, worker: Worker) -> int:
    if (own := request.meta.get("max_retry_times")) is not None:
        return int(own)
    settings = worker.crawler.settings
    if config.is_site_spider(settings):
        return worker.rules.options.retries
    return settings.getint("RETRY_TIMES")


class RetryMiddleware(ScrapyRetry):
    """Scrapy's, with the crawl's `--retries` and its list of transient failures.

    The queue makes each retry wait in Redis. Scrapy's meta keys and settings apply.
    """

    def __init__(self, settings: BaseSettings) -> None:
        if {*schemes_of_our_handler(settings)} == {"http:", "https:"}:
            kinds = [kind for kind in settings.getlist("RETRY_EXCEPTIONS") if kind != _TUNNEL_ERROR]
            values = {name: settings[name] for name in settings if name.startswith("RETRY_")}
            settings = BaseSettings(values | {"RETRY_EXCEPTIONS": kinds})
        super().__init__(settings)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        middleware = super().from_crawler(crawler)
        if not config.is_set(crawler.settings, "RETRY_HTTP_CODES"):
            middleware.retry_http_codes = set(retry.TRANSIENT_STATUSES)
        return middleware

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Request | Response:
        if response.status not in self.retry_http_codes:
            return response
        if (context := context_of(request)) and context.is_turned_away(context.reply_of(response)):
            return response
        self.max_retry_times = most_retries(request, worker_of(self.crawler))
        return super().process_response(request, response)

    def process_exception(
        self, request: Request, exception: Exception, spider: Spider | None = None
    ) -> Request | Response | None:
        if (reply := own_reply(exception)) and not retry.is_transient(reply):
            return None  # such as a bad certificate, or a name that does not exist
        if reply and (context := context_of(request)) and context.is_turned_away(reply):
            return None
        self.max_retry_times = most_retries(request, worker_of(self.crawler))
        return super().process_exception(request, exception)
