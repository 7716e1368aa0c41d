"""When two tasks are the same, and who can work on one."""

import json
from dataclasses import replace
from typing import Any

from crawler_project.model.task import Task
from crawler_project.rules import urls

# The parts of a stored request that need no spider: a JSON seed has no others.
_PLAIN_PARTS = frozenset({"method", "body", "headers", "json_meta", "priority"})
# How long Redis remembers a `recent_key`, counted while workers run.
RECENT_FOR = 3600.0
_RECENT = "\0"


def fingerprint_of(task: Task) -> bytes:
    """Return what stands for the task in the seen set."""
    if not task.key:
        return urls.fingerprint(urls.identity(task.url))
    digest, mark = urls.fingerprint(task.key), urls.RECENT_MARK
    return mark + digest[len(mark) :] if task.key.startswith(_RECENT) else digest


def cache_key(task: Task) -> str | bytes:
    """Return what stands for the task in a worker's cache of the seen set."""
    return fingerprint_of(task) if task.key else task.url


def id_of(task: Task) -> str:
    """Return a name that stays the same through retries, `retry-failed` and new rounds."""
    return task.id or urls.fingerprint(task.key or task.url).hex()


def request_key(url: str, request: dict[str, Any]) -> str | None:
    """Return the key of a `SiteSpider` request; None if it is the same as a link to `url`."""
    method, callback = request.get("method", "GET"), request.get("callback", "parse")
    body = request.get("body", "").encode("latin-1")
    if (method, body, callback) == ("GET", b"", "parse"):
        return None
    return f"{method} {urls.identity(url)} {body.hex()} {callback}"


def unfiltered_key(task: Task, origin: str) -> str:
    """Return the key for a `dont_filter` request.

    `origin` says where the request came from. It must be the same when a page is
    processed a second time, after a kill, so that the request is not queued twice.
    """
    return f"{origin} {task.key or task.url}"


def recent_key(key: str) -> str:
    """Mark a key that can only come again after a kill, so the seen set need not keep it."""
    return _RECENT + key


def repeat_key(task: Task) -> bytes:
    """Return what two tasks share if the later one's record makes the earlier one needless."""
    request = "" if task.remade else json.dumps(task.request, sort_keys=True)
    return urls.fingerprint(f"{task.url} {request}")


def needs_spider(task: Task) -> bool:
    """Whether the task has a callback, or anything else that only Scrapy can honour."""
    return bool(task.request and not _PLAIN_PARTS.issuperset(task.request))


def is_spiders_own(task: Task) -> bool:
    """Whether a spider asked for this very request, which it then gets whatever the scope."""
    request = task.request or {}
    return "callback" in request or "spider" in request or task.method != "GET"


def referer_of(task: Task) -> str | None:
    """Return the Referer header of a link. It is sent within an origin only."""
    url, referrer = task.url, task.referrer and task.referrer.partition("#")[0]
    return referrer if referrer and urls.is_http(url) and urls.same_origin(url, referrer) else None


def restarted(task: Task, spawned: tuple[str, ...]) -> Task:
    """Return a failed task as `retry-failed` queues it."""
    task = replace(task, chain=(), chain_statuses=(), chain_ids=(), replaces=True, walls=0)
    return replace(task, attempts=0, retries=0, reissues=0, spawned=spawned, guard="passed")
