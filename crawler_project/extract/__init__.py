"""From the bytes of a response to facts: links, assets, sitemap entries, the main text."""
