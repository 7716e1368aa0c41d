"""Scrapy requests as tasks, and back.

A task's `request` has only what its other fields do not imply. So a request for a plain
link is stored as no more than its URL.
"""

import re
from typing import Any

from scrapy import Request, Spider
from scrapy.utils.httpobj import urlparse_cached
from w3lib.url import safe_url_string

from crawler_project.model.task import Task
from crawler_project.rules import redirects, tasks
from crawler_project.worker.values import Unpackable, class_path, from_json, loaded_class, to_json

MAX_BODY_SIZE = 8 * 2**20

# The meta key that makes a download a WebSocket's handshake. Its value takes the open socket.
TAKE_SOCKET = "_take_socket"

_NEEDS_NO_ESCAPES = re.compile(r"[\w./:~-]*", re.ASCII).fullmatch
_DEFAULTS = {"method": "GET", "encoding": "utf-8"}
# Meta keys. The number of the session in which a request was sent; and, on a request that is made
# for the session itself, the jars that it uses.
SESSION, OWN_JARS = "_session", "_own_jars"
# A meta key: the response's cookies are not stored.
DROP_COOKIES = "_drop_cookies"
# What one worker's downloader has noted is of no use to another. The task counts the retries.
_NOT_STORED = ("download_latency", "retry_times", SESSION, DROP_COOKIES)
_PROXY_FROM_THE_ENVIRONMENT = ("_scheme_proxy", "_auth_proxy", "proxy")


class Added(bytes):
    """A header value that a middleware of ours added for one download.

    It is never stored, and so never follows a redirect to another host.
    """


def request_for_url(url: str, kind: type[Request] = Request, **arguments: Any) -> Request:
    """Return a request for exactly this URL, which Scrapy might otherwise escape anew."""
    meta = arguments.pop("meta", {})
    request = kind(url, meta={**meta, "verbatim_url": True}, **arguments)
    if "verbatim_url" not in meta and (_NEEDS_NO_ESCAPES(url) or safe_url_string(url) == url):
        del request.meta["verbatim_url"]  # a spider may copy the meta to other requests
    return request


def has_grown(count: str, old: Request, new: Request) -> bool:
    """Whether a count in the meta, such as `redirect_times`, is higher in the new request."""
    return bool(new.meta.get(count, 0) > old.meta.get(count, 0))


def method_name(spider: Spider, method: Any, role: str) -> str:
    if getattr(method, "__self__", None) is spider:
        if getattr(spider, method.__name__, None) == method:
            return str(method.__name__)
        for name in dir(type(spider)):
            if getattr(spider, name, None) == method:
                return name
    raise Unpackable(f"its {role} {method!r} is not a method of the spider")


class RequestCodec:
    """With `pickle`, values that JSON cannot hold are pickled, and unpickled."""

    def __init__(self, spider: Spider, pickle: bool = False) -> None:
        self._spider = spider
        self._pickle = pickle
        # For requests that have none of their own.
        self.default_errback = getattr(spider, "_record_failure", None)

    def pack(self, request: Request, task: Task, implied: dict[str, Any]) -> dict[str, Any]:
        """Return JSON values for what `task` lacks. Raise Unpackable.

        `implied` is meta that every worker would add by itself.
        """
        if len(request.body) > MAX_BODY_SIZE:
            raise Unpackable(f"its body is over {MAX_BODY_SIZE} bytes")
        meta = _meta(request, task, implied)
        login = {key: meta.pop(key) for key in redirects.login_keys(meta)}
        packed: dict[str, Any] = {
            "url": request.url if request.url != task.url else "",
            "body": request.body.decode("latin-1"),
            "headers": _headers(request, task),
            "meta": to_json(meta, "meta", self._pickle),
            "login": login and to_json(login, "meta"),  # apart, so that a redirect can drop it
        }
        for name in request.attributes:
            value = getattr(request, name)
            if name in packed or not value or _DEFAULTS.get(name) == value:
                continue
            if name not in ("callback", "errback"):
                packed[name] = to_json(value, name, self._pickle)
            elif value != self.default_errback:
                packed[name] = method_name(self._spider, value, name)
        if type(request) is not Request:
            packed["class"] = class_path(type(request))
        return {name: value for name, value in packed.items() if value}

    def unpack(self, task: Task) -> Request:
        """Raise ValueError if this worker's code lacks what the request names."""
        meta = _implied_meta(task)
        referer = tasks.referer_of(task)
        headers: dict[str, Any] = {"Referer": referer} if referer else {}
        arguments: dict[str, Any] = {"url": task.url, "errback": self.default_errback}
        for name, value in (task.request or {}).items():
            match name:
                case "callback" | "errback":
                    arguments[name] = self._method(value)
                case "class":
                    arguments["kind"] = _request_class(value)
                case "body":
                    arguments[name] = value.encode("latin-1")
                case "headers":
                    headers |= {k: [v.encode("latin-1") for v in vs] for k, vs in value.items()}
                case "meta" | "login":
                    meta |= from_json(value, self._pickle)
                case "json_meta":  # from a seed, where no key has a special meaning
                    meta |= value
                case _ if name != "spider":
                    arguments[name] = from_json(value, self._pickle)
        if not headers.get("Referer"):
            headers.pop("Referer", None)
        return request_for_url(**arguments, headers=headers, meta=meta)

    def _method(self, name: str) -> Any:
        if (method := getattr(self._spider, name, None)) is None:
            raise ValueError(f"the spider has no method {name}")
        return method


def _request_class(path: str) -> type[Request]:
    if not issubclass(kind := loaded_class(path), Request):
        raise ValueError(f"{path} is not a request class")
    return kind


def _implied_meta(task: Task) -> dict[str, Any]:
    meta: dict[str, Any] = {"depth": task.depth}
    if task.retries:
        meta["retry_times"] = task.retries
    if task.chain:
        meta["redirect_times"] = len(task.chain)
        meta["redirect_urls"] = list(task.chain)
        meta["redirect_reasons"] = list(task.chain_statuses)
    return meta


def _meta(request: Request, task: Task, implied: dict[str, Any]) -> dict[str, Any]:
    meta = dict(request.meta)
    for key in _NOT_STORED + (_PROXY_FROM_THE_ENVIRONMENT if "_scheme_proxy" in meta else ()):
        meta.pop(key, None)
    if "download_slot" in meta and meta["download_slot"] == urlparse_cached(request).hostname:
        del meta["download_slot"]
    for key, value in (_implied_meta(task) | implied).items():
        if key in meta and meta[key] == value:
            del meta[key]
    return meta


def _headers(request: Request, task: Task) -> dict[str, list[str]]:
    headers = {
        name.decode("latin-1"): own
        for name, values in dict.items(request.headers)
        if (own := [value.decode("latin-1") for value in values if not isinstance(value, Added)])
        or not values  # its value is None, so no middleware may add it
    }
    if "_scheme_proxy" in request.meta:
        headers.pop("Proxy-Authorization", None)
    referer = tasks.referer_of(task)
    if referer and headers.setdefault("Referer", []) == [referer]:  # no values means: send none
        del headers["Referer"]
    return headers
