from scrapy import Request, Spider
from scrapy.downloadermiddlewares.redirect import RedirectMiddleware as ScrapyRedirect
from scrapy.http import Response

from crawler_project.rules import redirects
from crawler_project.worker import differences
from crawler_project.worker.context import context_of


class RedirectMiddleware(ScrapyRedirect):
    """Queues a redirect's target as a URL of its own, and lets the redirect reach the spider.

    The target keeps the request's callback and meta, and after a 307 or 308 its method
    and body. A download that is not from the queue is redirected as in Scrapy.

    Meta keys: `dont_redirect`, `handle_httpstatus_list`, `handle_httpstatus_all`.
    """

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Request | Response:
        if not 300 <= response.status < 400:
            return response
        context = context_of(request)
        if context is None:
            return super().process_response(request, response)
        if not self._is_for_the_spider(request, response.status):
            hop = context.redirect(context.url_of(request), context.reply_of(response))
            if hop and redirects.login_keys(request.meta) and "login" not in (hop.request or {}):
                differences.log_meta(self.crawler, "http_user")
        return response

    def _is_for_the_spider(self, request: Request, status: int) -> bool:
        meta = request.meta
        return bool(
            meta.get("dont_redirect")
            or meta.get("handle_httpstatus_all")
            or status in meta.get("handle_httpstatus_list", ())
            or status in getattr(self.crawler.spider, "handle_httpstatus_list", ())
        )
