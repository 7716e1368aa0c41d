"""The rules of the web, shared by every strategy. Nothing here knows Redis or Scrapy."""
