"""Decisions that every strategy shares. Nothing here does I/O, or knows Redis or Scrapy."""
