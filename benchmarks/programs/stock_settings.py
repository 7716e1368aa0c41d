"""Scrapy settings for stock scrapy-redis, set up the usual way."""

SCHEDULER = "scrapy_redis.scheduler.Scheduler"
DUPEFILTER_CLASS = "scrapy_redis.dupefilter.RFPDupeFilter"
ITEM_PIPELINES = {"scrapy_redis.pipelines.RedisPipeline": 300}
SCHEDULER_PERSIST = True
ROBOTSTXT_OBEY = True

DOWNLOAD_DELAY_JITTER = 0
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
# Close as soon as there is nothing to do; 0 would wait for ever.
MAX_IDLE_TIME_BEFORE_CLOSE = -1
