"""`crawler work`: one process that works on every crawl in a Redis."""
