"""`crawler serve`: the dashboard of all crawls, and Firecrawl's v2 routes."""
