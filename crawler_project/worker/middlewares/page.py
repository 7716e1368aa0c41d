from typing import Any, cast

from scrapy.http import Response

from crawler_project.errors import CrawlError
from crawler_project.worker import differences
from crawler_project.worker.context import RequestContext, current_page
from crawler_project.worker.middlewares.base import WorkerMiddleware


class PageMiddleware(WorkerMiddleware):
    """A spider middleware that parses each response once, before any callback sees it.

    That fills in the record, queues sitemap entries and assets, and updates `--markdown`.
    """

    def process_spider_input(self, response: Response) -> None:
        context = current_page()
        if context is None or context.response is not response:
            return
        context.read(context.url_of(response), context.reply_of(response))
        try:
            self.worker.files.mirror(context)
        except CrawlError as error:
            self.worker.fail(error)
        if not {"callback", "errback"}.isdisjoint(context.task.request or ()):
            self._log_differences(context, response)

    def process_spider_exception(self, response: Response, exception: Exception) -> None:
        """A middleware may raise before `SiteSpider.parse` has run. The links still count."""
        context, spider = current_page(), cast(Any, self.crawler.spider)
        if context and context.request.callback in (None, spider.parse):
            context.extract_links(spider.link_extractor, response)

    def _log_differences(self, context: RequestContext, response: Response) -> None:
        meta = context.request.meta
        expected = meta.get("handle_httpstatus_all") or response.status in (
            *meta.get("handle_httpstatus_list", ()),
            *getattr(self.crawler.spider, "handle_httpstatus_list", ()),
        )
        if not (200 <= response.status < 300 or expected):
            differences.log_once(
                self.crawler,
                "status",
                f"Your callback gets {response}. Unlike in plain Scrapy, the callbacks of a "
                "SiteSpider also get redirects and error pages: check response.status.",
            )
        elif context.page and context.page.meta("http-equiv", "refresh"):
            differences.log_once(
                self.crawler,
                "meta_refresh",
                f"{response} has a meta refresh. Unlike in plain Scrapy, it is not followed for "
                "a callback of your own: the callback gets the page that has it.",
            )
