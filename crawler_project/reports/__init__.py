"""Reports on a crawl: status, the link audit, the dashboard and metrics."""
