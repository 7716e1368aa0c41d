"""From a page's response to the rendered one, where the crawl's `--render` asks for that."""

from collections import Counter
from functools import partial

from scrapy.http import HtmlResponse, Response

from crawler_project.errors import UsageError
from crawler_project.extract import scripts
from crawler_project.extract.page import Page
from crawler_project.fetch.browser.pool import BrowserPool
from crawler_project.model.browser import Rendered, Resource
from crawler_project.model.http import FetchError
from crawler_project.processing.rendering import Rendering, differs
from crawler_project.processing.walls import look_of_rendered
from crawler_project.rules import rendering, urls
from crawler_project.worker import slots
from crawler_project.worker.context import RequestContext
from crawler_project.worker.page_network import PageNetwork
from crawler_project.worker.requests import SESSION
from crawler_project.worker.resource_cache import ResourceCache
from crawler_project.worker.sampling import Sampler
from crawler_project.worker.worker import Worker

DEFAULT_TABS = 4
# The crawl has dealt with these, and the browser must not do so again.
_NOT_FOR_THE_BROWSER = ("set-cookie", "refresh", "content-disposition")


class Renderer:
    def __init__(self, worker: Worker) -> None:
        settings = worker.crawler.settings
        tabs = str(settings.get("CRAWL_BROWSER_TABS", DEFAULT_TABS))
        if not (tabs.isdecimal() and int(tabs)):
            raise UsageError(f"CRAWL_BROWSER_TABS must be a number of 1 or more, not {tabs!r}.")
        self.pool = BrowserPool(
            settings.get("CRAWL_BROWSER") or "", int(tabs), worker.before_browser
        )
        self.cache = ResourceCache()
        self._worker = worker
        self._sampler = Sampler(worker)

    async def response_for(
        self, context: RequestContext, response: Response, plain: Page
    ) -> Response:
        """Return the response that the spider gets. `plain` is the given one, parsed."""
        if context.rules.options.render == "always" or urls.route_of(context.task.url):
            result = await self._render(context, response)
            return self._use(context, result[0]) if result else response

        is_shell = scripts.is_shell(plain)
        kind = rendering.kind_of(plain.url, scripts.features(plain), is_shell)
        vacate = partial(slots.vacate, self._worker, context)  # the samples need the host's slots
        async with self._sampler.deciding(plain.url, kind, before_waiting=vacate) as decision:
            if not decision.is_rendered:
                return response
            result = await self._render(context, response)
            assert context.rendering
            if result and differs(plain, result[1], result[2], context.rules):
                decision.sample = "differs"
                if decision.is_check:
                    context.rendering.warning = (
                        "it needs a browser, unlike the samples of its kind, so pages like it "
                        "may lack content (--render always)"
                    )
                return self._use(context, result[0])
            # An empty page that stays empty may have failed, so it says nothing of its kind.
            decision.sample = "" if is_shell else "same"
            return self._use(context, result[0]) if result and is_shell else response

    def _use(self, context: RequestContext, response: Response) -> Response:
        assert context.rendering
        context.rendering.is_used = True
        return response

    async def _render(
        self, context: RequestContext, response: Response
    ) -> tuple[Response, Page, Rendered] | None:
        """Fill in the context's `rendering`. Return None if the browser fails on the page."""
        slots.vacate(self._worker, context)
        reply, network = context.reply_of(response), PageNetwork(self._worker, context, self.cache)
        headers = [pair for pair in reply.headers if pair[0].lower() not in _NOT_FOR_THE_BROWSER]
        url = context.url_of(response) + urls.route_of(context.task.url)
        outcome = context.rendering = Rendering(counts=Counter(pages=1))
        self._worker.crawler.stats.inc_value("render/page_count")
        try:
            with context.in_browser():
                document = Resource(response.status, headers, response.body)
                rendered = await self.pool.render(url, document, network, context.rules.options)
        except FetchError as error:
            outcome.error = error.details
            return None
        finally:
            network.close()
            outcome.counts.update({f"missed:{why}": n for why, n in network.missed.items()})
        outcome.counts["unsettled"] += not rendered.is_settled
        if SESSION in context.request.meta:
            login = context.rules.options.login
            outcome.look = look_of_rendered(url, rendered, network.was_refused, login)
        result = _as_response(response, rendered)
        page = context.parse(context.url_of(result), context.reply_of(result))
        if network.problem and not rendered.leaves_for and scripts.is_shell(page):
            why = f"it stays empty, and did not get {network.problem}"
            outcome.error, outcome.warning = (why, "") if network.is_transient else ("", why)
        return result, page, rendered

    async def close(self) -> None:
        await self.pool.close()


def _as_response(response: Response, rendered: Rendered) -> Response:
    headers = response.headers.copy()
    headers["Content-Type"] = "text/html; charset=utf-8"
    headers.pop("Content-Length", None)
    if rendered.leaves_for:  # to the crawl, that is a redirect without a delay
        headers["Refresh"] = f"0; url={rendered.leaves_for}"
    flags = [*response.flags, "rendered"]
    return response.replace(
        cls=HtmlResponse,
        body=rendered.html.encode(),
        encoding="utf-8",
        headers=headers,
        flags=flags,
    )
