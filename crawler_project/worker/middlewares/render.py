from collections.abc import Awaitable
from typing import TYPE_CHECKING

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawler_project.errors import CrawlError, require
from crawler_project.extract import scripts
from crawler_project.extract.page import Page, is_html
from crawler_project.rules import tasks, urls
from crawler_project.rules.browser_requests import forbids_scripts
from crawler_project.worker.context import Cancellable, RequestContext, context_of
from crawler_project.worker.middlewares.base import WorkerMiddleware

if TYPE_CHECKING:
    from crawler_project.worker.rendering import Renderer


class RenderMiddleware(WorkerMiddleware):
    """With `--render`, puts the page as a browser shows it in the place of the server's HTML.

    It is the last to see a response, so the page has passed its retries and redirects.

    Settings: CRAWL_BROWSER, CRAWL_BROWSER_TABS.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._renderer: Renderer | None = None
        crawler.signals.connect(self._close, signals.spider_closed)

    def process_response(
        self, request: Request, response: Response
    ) -> Response | Awaitable[Response]:
        if self.worker.rules.options.render == "never" or response.status != 200:
            return response
        context = context_of(request)
        page = context and _page_to_render(context, response)
        return self._render(context, response, page) if context and page else response

    async def _render(self, context: RequestContext, response: Response, page: Page) -> Response:
        with Cancellable(context):
            try:
                return await self.renderer().response_for(context, response, page)
            except CrawlError as error:
                self.worker.fail(error)
        raise IgnoreRequest("The page was cancelled")

    def renderer(self) -> "Renderer":
        if self._renderer is None:
            require("playwright", "render", "--render")
            from crawler_project.worker.rendering import Renderer

            self._renderer = Renderer(self.worker)
        return self._renderer

    async def _close(self) -> None:
        if self._renderer:
            await self._renderer.close()


def _page_to_render(context: RequestContext, response: Response) -> Page | None:
    """Return the parsed response, unless it is no page of the crawl's or has nothing to run."""
    task, reply, url = context.task, context.reply_of(response), context.url_of(response)
    is_wanted = context.is_inside or tasks.is_spiders_own(task)
    if task.sitemap or task.role or not (is_wanted and urls.is_http(url)):
        return None
    if not is_html(reply.header("content-type"), reply.body) or forbids_scripts(reply):
        return None
    page = context.parse(url, reply)
    is_needless = context.rules.options.render == "auto" and not scripts.has_scripts(page)
    return None if is_needless else page
