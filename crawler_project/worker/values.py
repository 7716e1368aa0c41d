"""Python values as JSON, so that a request's meta and cb_kwargs travel without pickle.

Only with CRAWL_PICKLE is a value pickled, and only one that JSON cannot hold.
"""

import dataclasses
import pickle
import sys
from base64 import b64decode, b64encode
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PosixPath
from typing import Any
from uuid import UUID

from itemadapter import ItemAdapter

MAX_NESTING = 50

_TAG = "$type"
_CONTAINERS: dict[str, type] = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_SCALARS: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    bytes: (lambda value: value.decode("latin-1"), lambda text: text.encode("latin-1")),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    date: (date.isoformat, date.fromisoformat),
    time: (time.isoformat, time.fromisoformat),
    timedelta: (timedelta.total_seconds, lambda seconds: timedelta(seconds=seconds)),
    Decimal: (str, Decimal),
    UUID: (str, UUID),
    PosixPath: (str, PosixPath),
}
_EXACT = {type(None), bool, int, float, str, bytes, list, dict, *_CONTAINERS.values()}
_READERS = {kind.__name__: read for kind, (_, read) in _SCALARS.items()}


class Unpackable(ValueError):
    """Names the value that cannot be stored."""


def class_path(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def loaded_class(path: str) -> type:
    """Find a class in a module that is already imported. Stored data never imports code."""
    module, _, name = path.partition(":")
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    if not isinstance(found, type):
        raise ValueError(f"this worker has no class {path}")
    return found


def to_json(value: Any, where: str, may_pickle: bool = False) -> Any:
    """`where` is how a user would name the value, such as "meta"."""
    try:
        return _to_json(value, where, 0, exact=may_pickle)
    except Unpackable as error:
        if not may_pickle:
            raise Unpackable(f"{error}. Set CRAWL_PICKLE = True to pickle it") from None
    try:
        return {_TAG: "pickle", "value": b64encode(pickle.dumps(value)).decode()}
    except Exception as error:
        raise Unpackable(f"{where} cannot be pickled ({error})") from None


def _to_json(value: Any, where: str, depth: int, exact: bool) -> Any:
    """With `exact`, refuse a value that might not come back as the type that it is."""
    kind = type(value)
    if exact and kind not in _EXACT:
        raise Unpackable(f"{where} is a {kind.__qualname__}")
    if depth > MAX_NESTING:
        raise Unpackable(f"{where[:80]}... is nested over {MAX_NESTING} deep, or contains itself")
    if isinstance(value, Enum):
        return {_TAG: class_path(kind), "value": _to_json(value.value, where, depth + 1, exact)}
    if value is None or isinstance(value, str | int | float):
        return value
    if kind in _SCALARS:
        return {_TAG: kind.__name__, "value": _SCALARS[kind][0](value)}
    if isinstance(value, list | tuple | set | frozenset):
        items = [_to_json(item, f"{where}[{n}]", depth + 1, exact) for n, item in enumerate(value)]
        if isinstance(value, list):
            return items
        return {
            _TAG: kind.__name__ if kind in _CONTAINERS.values() else _named(kind, where),
            "value": items,
        }
    if not ItemAdapter.is_item(value):
        raise Unpackable(f"{where} is a {kind.__module__}.{kind.__qualname__}")
    entries = [
        [
            _to_json(key, f"a key of {where}", depth + 1, exact),
            _to_json(item, f"{where}[{key!r}]", depth + 1, exact),
        ]
        for key, item in ItemAdapter(value).items()
    ]
    if not isinstance(value, dict):
        return {_TAG: _named(kind, where), "value": entries}
    if all(isinstance(key, str) and key != _TAG for key, _ in entries):
        return dict(entries)
    return {_TAG: "dict", "value": entries}


def _named(kind: type, where: str) -> str:
    if "<locals>" in kind.__qualname__:
        raise Unpackable(f"{where} is a {kind.__qualname__}, a class that is local to a function")
    return class_path(kind)


def from_json(data: Any, may_unpickle: bool = False) -> Any:
    if isinstance(data, dict) and data.get(_TAG) == "pickle":
        if not may_unpickle:
            raise ValueError("it is pickled, and this worker does not have CRAWL_PICKLE = True")
        return pickle.loads(b64decode(data["value"]))
    if isinstance(data, list):
        return [from_json(item) for item in data]
    if not isinstance(data, dict):
        return data
    if _TAG not in data:
        return {key: from_json(item) for key, item in data.items()}
    tag, value = data[_TAG], from_json(data["value"])
    if tag in _READERS:
        return _READERS[tag](value)
    if tag == "dict" or tag in _CONTAINERS:
        return _CONTAINERS.get(tag, dict)(value)
    return _instance(loaded_class(tag), value)


def _instance(kind: Any, value: Any) -> Any:
    if issubclass(kind, Enum):
        return kind(value)
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return kind(*value)
    if dataclasses.is_dataclass(kind):
        item = object.__new__(kind)  # type: ignore[arg-type]
        for name, content in value:
            object.__setattr__(item, name, content)
        return item
    if ItemAdapter.is_item_class(kind):
        return kind(**dict(value))
    raise ValueError(f"{class_path(kind)} is not an item class")
