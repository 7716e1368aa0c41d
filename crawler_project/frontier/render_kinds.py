"""What all workers know about which kinds of page need a browser. See `rules/rendering.py`."""

from typing import Literal

from crawler_project.frontier.crawl import Crawl

Sample = Literal["same", "differs", ""]


def update(crawl: Crawl, host: str, kind: str, sample: Sample = "") -> int:
    """Add a sample, if one is given, and return the kind's count."""
    return int(crawl.shard_of(host).run("render_kind", host, kind, sample))
