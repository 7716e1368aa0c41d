"""A whole-site spider on stock scrapy-redis."""

from collections.abc import Iterator
from typing import Any

from scrapy.downloadermiddlewares import cookies
from scrapy.http import HtmlResponse, Request, Response
from scrapy.linkextractors import LinkExtractor
from scrapy_redis.spiders import RedisSpider
from tldextract import TLDExtract

# Scrapy's own instance would download the public suffix list.
cookies._split_domain = TLDExtract(
    suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True
)


class StockSpider(RedisSpider):
    name = "stock"

    def __init__(self, hosts: str = "", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.allowed_domains = hosts.split(",")
        self.redis_batch_size = len(self.allowed_domains)
        self.link_extractor = LinkExtractor()

    def parse(self, response: Response) -> Iterator[Request | dict[str, Any]]:
        if isinstance(response, HtmlResponse):
            title = response.css("title::text").get()
            yield {"url": response.url, "status": response.status, "title": title}
            for link in self.link_extractor.extract_links(response):
                yield Request(link.url, self.parse)
