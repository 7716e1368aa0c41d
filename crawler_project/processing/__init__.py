"""From a lease to its outcome. Scrapy workers and threads share this code."""
