"""Scrapy requests as the part of a task that goes beyond its URL, and back."""

from typing import Any

from scrapy import Request, Spider

from crawler_project.worker.values import Unpackable, class_path, from_json, loaded_class, to_json

MAX_BODY_SIZE = 8 * 2**20

_DEFAULTS = {"method": "GET", "encoding": "utf-8"}
# What the downloader of one process has noted is of no use to another.
_LOCAL_META = ("download_latency",)


def pack_request(request: Request, spider: Spider) -> dict[str, Any]:
    """Return JSON values for all that is not at its default; raise Unpackable."""
    if len(request.body) > MAX_BODY_SIZE:
        raise Unpackable(f"its body is over {MAX_BODY_SIZE} bytes")
    packed: dict[str, Any] = {}
    for name in request.attributes:
        value = getattr(request, name)
        if not value or name == "url" or _DEFAULTS.get(name) == value:
            continue
        if name in ("callback", "errback"):
            packed[name] = _method_name(spider, value, name)
        elif name == "body":
            packed[name] = value.decode("latin-1")
        elif name == "headers":
            packed[name] = {
                k.decode("latin-1"): [v.decode("latin-1") for v in vs] for k, vs in value.items()
            }
        elif name == "meta":
            packed[name] = to_json({k: v for k, v in value.items() if k not in _LOCAL_META}, name)
        else:
            packed[name] = to_json(value, name)
    if type(request) is not Request:
        packed["class"] = class_path(type(request))
    return packed


def _method_name(spider: Spider, method: Any, role: str) -> str:
    if getattr(method, "__self__", None) is spider:
        for name in (method.__name__, *dir(type(spider))):
            if getattr(spider, name, None) == method:
                return str(name)
    raise Unpackable(f"its {role} {method!r} is not a method of the spider")


def unpack_request(url: str, packed: dict[str, Any], spider: Spider) -> Request:
    """Raise ValueError if this worker's code lacks what the request names."""
    given = dict(packed)
    kind = loaded_class(given.pop("class")) if "class" in given else Request
    if not issubclass(kind, Request):
        raise ValueError(f"{class_path(kind)} is not a request class")
    arguments: dict[str, Any] = {"url": url}
    for name, value in given.items():
        if name in ("callback", "errback"):
            arguments[name] = getattr(spider, value, None)
            if arguments[name] is None:
                raise ValueError(f"the spider has no method {value}")
        elif name == "body":
            arguments[name] = value.encode("latin-1")
        elif name == "headers":
            arguments[name] = {
                k.encode("latin-1"): [v.encode("latin-1") for v in vs] for k, vs in value.items()
            }
        elif name == "json_meta":  # from a seed, where no key has a special meaning
            arguments["meta"] = value
        else:
            arguments[name] = from_json(value)
    return kind(**arguments)
