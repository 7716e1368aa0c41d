"""What makes a Scrapy process a worker of a crawl."""
