"""What is said about a crawl: status, the link audit, the dashboard and metrics."""
