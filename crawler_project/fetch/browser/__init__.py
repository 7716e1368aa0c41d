"""Chromium, driven by Playwright. It has no network of its own: a `Network` answers it."""
