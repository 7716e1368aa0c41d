"""Queues links with stock scrapy-redis's classes: REDIS_URL FILE, of "URL DEPTH REFERRER" lines."""

import sys
from itertools import islice
from pathlib import Path

import redis
from scrapy import Request
from scrapy_redis.dupefilter import RFPDupeFilter
from scrapy_redis.queue import PriorityQueue
from stock_spider import StockSpider


def main(redis_url: str, file: str) -> None:
    # A pipeline in the place of the client stores the same, in far less time.
    pipeline, spider = redis.Redis.from_url(redis_url).pipeline(transaction=False), StockSpider()
    seen = RFPDupeFilter(pipeline, "stock:dupefilter")
    queue = PriorityQueue(pipeline, spider, "stock:requests")
    with Path(file).open() as lines:
        while batch := list(islice(lines, 1000)):
            for url, depth, referrer in map(str.split, batch):
                headers, meta = {"Referer": referrer}, {"depth": int(depth)}
                request = Request(url, spider.parse, headers=headers, meta=meta)
                seen.request_seen(request)
                queue.push(request)
            pipeline.execute()


if __name__ == "__main__":
    main(*sys.argv[1:])
