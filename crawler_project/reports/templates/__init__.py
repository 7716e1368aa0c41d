"""The templates, style sheet and script of the report and the dashboard."""
