from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware as ScrapyCookies

from crawler_project.worker.middlewares.cookie_jars import CookieJarsMiddleware


class CookiesMiddleware(CookieJarsMiddleware, ScrapyCookies):  # type: ignore[misc]
    """The shared jars as a subclass of Scrapy's middleware, for code that looks for that one.

    Scrapy's imports tldextract and requests, so the plain `site` spider does without this class.
    """

    def __init__(self, crawler: Crawler) -> None:
        CookieJarsMiddleware.__init__(self, crawler)
        ScrapyCookies.__init__(self, self.debug)
