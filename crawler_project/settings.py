"""Scrapy settings. The crawl's own options (CRAWL_...) are listed in docs/reference.md."""

BOT_NAME = "crawler_project"
SPIDER_MODULES = ["crawler_project.spiders"]
NEWSPIDER_MODULE = "crawler_project.spiders"

# Redis is named by REDIS_URL, here or in the environment; by default it is localhost:6379.
ADDONS = {"crawler_project.Addon": 0}
SCHEDULER = "crawler_project.addon.Scheduler"
DUPEFILTER_CLASS = "crawler_project.worker.dupefilter.DupeFilter"
SCHEDULER_PERSIST = True

# For one worker and all hosts together. Each host's limit is the crawl's: CRAWL_PER_HOST.
CONCURRENT_REQUESTS = 64
# Requests with no response after 2 s do not count against that limit, up to this many.
CRAWL_SLOW_REQUESTS = 1024

ASYNCIO_EVENT_LOOP = "uvloop.Loop"
FEED_EXPORT_ENCODING = "utf-8"
LOG_LEVEL = "INFO"
