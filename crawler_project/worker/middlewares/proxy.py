import os

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.httpproxy import HttpProxyMiddleware
from scrapy.exceptions import IgnoreRequest, NotConfigured

from crawler_project.errors import CrawlError
from crawler_project.rules.proxies import Proxies, Proxy
from crawler_project.worker import config
from crawler_project.worker.middlewares.base import WorkerMiddleware, http_url

# Scrapy's mark on a request whose proxy is the environment's.
_FROM_ENVIRONMENT = "_scheme_proxy"


class ProxyMiddleware(WorkerMiddleware, HttpProxyMiddleware):
    """Reads the proxy variables as curl does. If one names an unusable proxy, the worker stops.

    The crawl's `--proxy` outranks them; `worker/proxies.py` applies that.
    Meta key: `proxy`. Settings: HTTPPROXY_ENABLED, HTTPPROXY_AUTH_ENCODING.
    """

    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        if not settings.getbool("HTTPPROXY_ENABLED"):
            raise NotConfigured
        WorkerMiddleware.__init__(self, crawler)
        HttpProxyMiddleware.__init__(self, settings["HTTPPROXY_AUTH_ENCODING"])
        for name in ("http", "https", "all", "no"):  # Scrapy keeps the others, such as `ftp_proxy`
            self.proxies.pop(name, None)
        self._environment = Proxies(os.environ)
        self._urls = [proxy.url for proxy in self._environment.by_scheme.values()]
        is_set = config.is_set(settings, "HTTPPROXY_AUTH_ENCODING")
        self._encoding = self.auth_encoding if is_set else None
        # A handler that the user chose may know other kinds of proxy.
        own = settings.getdict("DOWNLOAD_HANDLERS")
        self._with_own_handler = tuple(f"{scheme}:" for scheme in own if own[scheme])

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        meta = request.meta
        if _FROM_ENVIRONMENT in meta and meta.get("proxy") in self._urls:
            # It may be a redirect's copy of a request to another host.
            del meta["proxy"], meta[_FROM_ENVIRONMENT]
            if meta.pop("_auth_proxy", None):
                request.headers.pop(b"Proxy-Authorization", None)
        url = http_url(request) if self._urls and "proxy" not in meta else None
        if url and not self._has_pool() and (proxy := self._environment.for_url(url)):
            self._use(proxy, request)
        super().process_request(request)

    def _has_pool(self) -> bool:
        return self.worker.joined and bool(self.worker.rules.options.proxy)

    def _use(self, proxy: Proxy, request: Request) -> None:
        try:
            proxy.check(any_scheme=request.url.startswith(self._with_own_handler))
        except CrawlError as error:
            self.worker.fail(error)
            raise IgnoreRequest("The worker is stopping") from None
        request.meta["proxy"], request.meta[_FROM_ENVIRONMENT] = proxy.url, True
        if authorization := proxy.authorization(self._encoding):
            request.headers[b"Proxy-Authorization"] = authorization
            request.meta["_auth_proxy"] = proxy.url
