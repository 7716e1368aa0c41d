from scrapy import Request, Spider
from scrapy.downloadermiddlewares.useragent import UserAgentMiddleware as ScrapyUserAgent

from crawler_project.worker.middlewares.base import WorkerMiddleware, add_header


class UserAgentMiddleware(WorkerMiddleware, ScrapyUserAgent):
    """Sends the crawl's `--user-agent`, which all workers share, unless the request has one."""

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        add_header(request, "User-Agent", self.worker.rules.options.user_agent)
