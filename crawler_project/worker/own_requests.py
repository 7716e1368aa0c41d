"""Requests that a worker makes for the session itself: a login, or a look at a witness.

They pass the downloader middlewares, so the address guard, the pace and the proxy apply.
They are not cached or archived, and robots.txt is not asked.
"""

from typing import Any

from scrapy.http.request import NO_CALLBACK

from crawler_project.model.http import Reply
from crawler_project.rules.cookies import Jars
from crawler_project.worker.replies import reply_of
from crawler_project.worker.requests import OWN_JARS, SESSION, request_for_url
from crawler_project.worker.worker import Worker

_SWITCHES = ("dont_redirect", "dont_retry", "dont_cache", "dont_obey_robotstxt", "allow_offsite")


def own_meta(jars: Jars) -> dict[str, Any]:
    return {**dict.fromkeys(_SWITCHES, True), OWN_JARS: jars}


async def download(worker: Worker, url: str, jars: Jars, **arguments: Any) -> Reply:
    """Make one request with the cookies in `jars`. `arguments` are those of `Request`."""
    meta = own_meta(jars) | {SESSION: worker.keeper.frontier.cache.jars.session}
    request = request_for_url(url, callback=NO_CALLBACK, meta=meta, dont_filter=True, **arguments)
    try:
        return reply_of(await worker.crawler.engine.download_async(request))
    except Exception as error:
        return reply_of(error)
