"""Where a redirect leads, and whether the next hop is taken."""

import re
from typing import Any
from urllib.parse import quote

from ada_url import URL, join_url, replace_url

from crawler_project.model.http import FetchError, Reply
from crawler_project.model.task import Task
from crawler_project.rules import tasks, urls

_ABOUT_THE_BODY = {f"Content-{x}" for x in ("Type", "Length", "Encoding", "Language", "Location")}


def escape_bytes(header: str) -> str:
    """Escape what is not ASCII. Whatever their encoding, the server gets its own bytes back."""
    return re.sub(r"[\x80-\xff]+", lambda m: quote(m[0], encoding="latin-1"), header)


def location(url: str, reply: Reply) -> str | None:
    """Return the absolute target of a 3xx, whatever its scheme, without fragment or userinfo."""
    written = reply.header("location").strip()
    if reply.error or not written or not 300 <= (reply.status or 0) < 400 or reply.status == 304:
        return None
    written = escape_bytes(written)
    try:
        return replace_url(join_url(url, written), username="", password="", hash="")
    except ValueError:  # no URL, or one that cannot have userinfo, such as mailto:
        return join_url(url, written) if URL.can_parse(written, url) else None


def route_after(url: str, reply: Reply) -> str:
    """Return the route of a redirect's target. Unless it names one, it keeps that of `url`."""
    written = escape_bytes(reply.header("location").strip())
    return urls.route_of(urls.parse(written, url) or "" if "#" in written else url)


def login_keys(meta: dict[str, Any]) -> list[str]:
    """Return the meta keys of a login that names no domain, and so is for its own host only."""
    keys: list[str] = [key for key in ("http_user", "http_pass") if key in meta]
    return [] if meta.get("http_auth_domain") else keys


def keeps_login(url: str, target: str) -> bool:
    """Whether a redirect stays on its host, and does not go from https to http."""
    is_downgrade = url.startswith("https:") and not target.startswith("https:")
    return urls.host_of(url) == urls.host_of(target) and not is_downgrade


def next_hop(task: Task, url: str, target: str, reply: Reply, max_redirects: int) -> Task:
    """Return the task for a redirect's target; raise FetchError if the chain ends here.

    `url` is the one that answered: the task's, unless a middleware has rewritten it.
    """
    chain, status = (*task.chain, task.url), reply.status or 302
    if len(chain) > max_redirects:
        raise FetchError("redirects", f"more than {max_redirects} in a row (--max-redirects)")
    page = urls.identity(target)
    visits = sum(urls.identity(earlier) == page for earlier in chain)
    if visits > 1 + bool(reply.values("set-cookie")):
        raise FetchError("redirects", "they go round in a loop")

    # A hop stands in for the link that started the chain, so it has that link's referrer.
    hop = Task(target, task.depth, task.referrer, priority=1, chain=chain, sitemap=task.sitemap)
    hop.chain_statuses = (*task.chain_statuses, status)
    hop.before = None if task.history else task.before  # a revisit's lacks the text
    hop.role = task.role
    hop.after_post = task.after_post or task.method not in ("GET", "HEAD")
    if task.request:
        hop.request = _request_after(task, url, target, status) or None
        hop.chain_ids = (*task.chain_ids, tasks.id_of(task))
        if not hop.after_post:  # back at a URL of its chain, it is that same request again
            hop.id = dict(zip(chain[::-1], hop.chain_ids[::-1], strict=False)).get(target, "")
        hop.key = tasks.request_key(target, hop.request or {})
        hop.priority += task.request.get("priority", 0)
    if hop.request and hop.request.get("dont_filter"):
        hop.key, hop.remade = tasks.recent_key(tasks.unfiltered_key(hop, tasks.id_of(task))), True
    elif visits:
        # A cookie gate, or a server that insists on its own spelling. The seen set
        # has this page already, so the hop gets a key that only this chain can have.
        hop.key = " ".join((*chain, hop.key or target))
        if target in chain:
            hop.key = tasks.recent_key(hop.key)  # each round passes the gate anew
    elif hop.after_post and hop.method == "GET":
        # After a login, a page that was seen before may look different.
        hop.key = f"after POST {hop.key or page}"
    hop.replaces = hop.key is not None and (not visits or target in chain or bool(task.request))
    return hop


def _request_after(task: Task, url: str, target: str, status: int) -> dict[str, Any]:
    """Return the stored request as a browser would send it on (RFC 9110, 15.4)."""
    dropped, headers = {"url", "cookies", "headers"}, set[str]()
    if (status == 303 and task.method != "HEAD") or (status < 303 and task.method == "POST"):
        dropped |= {"method", "body"}
        headers |= _ABOUT_THE_BODY
    if urls.origin_of(target) != urls.origin_of(url):
        headers |= {"Authorization", "Cookie"}
    stored = task.request or {}
    request = {name: value for name, value in stored.items() if name not in dropped}
    if not keeps_login(url, target):
        request.pop("login", None)
        if login := login_keys(meta := request.get("json_meta", {})):
            request["json_meta"] = {k: v for k, v in meta.items() if k not in login}
    if kept := {k: v for k, v in stored.get("headers", {}).items() if k.title() not in headers}:
        request["headers"] = kept
    return request
