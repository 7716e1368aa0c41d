"""Where a redirect leads, and whether the next hop is taken."""

import re
from urllib.parse import quote

from ada_url import URL, join_url, replace_url

from crawler_project.model.http import FetchError, Reply
from crawler_project.model.task import Task
from crawler_project.rules import urls


def location(url: str, reply: Reply) -> str | None:
    """Return the absolute target of a 3xx, whatever its scheme, without fragment or userinfo."""
    written = reply.header("location").strip()
    if reply.error or not written or not 300 <= (reply.status or 0) < 400 or reply.status == 304:
        return None
    # Whatever their encoding, the server gets its own bytes back.
    written = re.sub(r"[\x80-\xff]+", lambda m: quote(m[0], encoding="latin-1"), written)
    try:
        return replace_url(join_url(url, written), username="", password="", hash="")
    except ValueError:  # no URL, or one that cannot have userinfo, such as mailto:
        return join_url(url, written) if URL.can_parse(written, url) else None


def next_hop(task: Task, target: str, set_cookie: bool, max_redirects: int) -> Task:
    """Return the task for a redirect's target; raise FetchError if the chain ends here."""
    chain = (*task.chain, task.url)
    if len(chain) > max_redirects:
        raise FetchError("redirects", f"more than {max_redirects} in a row (--max-redirects)")
    # A hop stands in for the link that started the chain, so it has that link's referrer.
    hop = Task(target, task.depth, task.referrer, priority=1, chain=chain, sitemap=task.sitemap)
    hop.before = task.before
    page = urls.identity(target)
    visits = sum(urls.identity(url) == page for url in chain)
    if visits > 1 + set_cookie:
        raise FetchError("redirects", "they go round in a loop")
    if visits:
        # A cookie gate, or a server that insists on its own spelling. The seen set
        # has this page already, so the hop gets a key that only this chain can have.
        hop.key = " ".join((*chain, target))
        hop.replaces = target in chain
        if hop.replaces and task.before:
            hop.key += " " + task.before.fetched_at  # each round passes the gate anew
    return hop
