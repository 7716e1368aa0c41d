"""A crawl's state in Redis. Nothing here knows Scrapy."""
