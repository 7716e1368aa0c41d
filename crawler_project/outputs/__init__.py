"""What a crawl leaves behind or shows: files, the report and the dashboard."""
