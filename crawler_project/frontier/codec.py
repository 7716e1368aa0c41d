"""Tasks and records as they are stored. lua/includes/queue.lua has the queue's outline."""

import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any

import msgpack

from crawler_project.frontier.shard import Argument
from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.rules import urls

# A script's time is about proportional to its weight: 1 for a task, more for a
# group or a lease. This much keeps one call to a few milliseconds.
MAX_WEIGHT = 300
GROUP_WEIGHT = 4

_SCHEMES = {"h": "http://", "s": "https://"}
_COMPRESS_FROM = 2048
_record_values = attrgetter(*(each.name for each in fields(Record)))
_SHA256 = [each.name for each in fields(Record)].index("sha256")


def pack(value: Any) -> bytes:
    data: bytes = msgpack.packb(value, unicode_errors="surrogatepass")
    # A zlib stream starts with "x", which is no list or map in msgpack.
    return zlib.compress(data, 1) if len(data) > _COMPRESS_FROM else data


def unpack(data: bytes) -> Any:
    data = zlib.decompress(data) if data.startswith(b"x") else data
    return msgpack.unpackb(data, unicode_errors="surrogatepass")


def pack_record(record: Record) -> bytes:
    values = list(_record_values(record))
    values[1] = record.referrer and _relative(record.referrer, record.url)
    values[_SHA256] = record.sha256 and bytes.fromhex(record.sha256)
    while values[-1] is None:
        values.pop()
    return pack(values)


def unpack_record(data: bytes) -> Record:
    values = unpack(data)
    values[1] = values[1] and _absolute(values[1], values[0])
    values[_SHA256] = values[_SHA256] and values[_SHA256].hex()
    return Record(*values)


def _relative(referrer: str, url: str) -> str:
    origin = urls.origin_of(url) if urls.is_http(url) else "\n"
    return referrer[len(origin) :] if referrer.startswith(origin + "/") else referrer


def _absolute(referrer: str, url: str) -> str:
    return urls.origin_of(url) + referrer if referrer.startswith("/") else referrer


def host_of(task: Task) -> str:
    return urls.host_of(task.url) if urls.is_http(task.url) else ""


def _scheme_of(url: str) -> str:
    """Return the letter that starts a task's line."""
    return "s" if url.startswith("https://") else "h" if url.startswith("http://") else "x"


def plain_line(url: str) -> str:
    """Return the line for an http(s) URL, which needs no context."""
    return _scheme_of(url) + url[url.index("/", 8) :]


def origin_field(url: str) -> str:
    """Return the name under which an origin's robots.txt is stored."""
    return _scheme_of(url) + urls.host_of(url)


def pack_task(task: Task) -> tuple[str, str]:
    """Return a task's context and its line.

    After its scheme, the line has one of: a path; "." and a path from the referrer's
    folder; "#" and the ID for the context's template; or JSON, for all the rest.
    """
    url = task.url
    referrer = _relative(task.referrer, url) if task.referrer else ""
    context = f"<{task.depth} {referrer}"
    if (
        task.request is not None
        or task.before
        or task.chain
        or task.attempts
        or task.replaces
        or task.sitemap
    ):
        values = [url, task.attempts, task.chain, task.sitemap, task.replaces, task.request]
        values.append(task.before and _record_values(task.before))
        return context, _scheme_of(url) + json.dumps(values, separators=(",", ":"))
    line = plain_line(url)
    if task.template:
        return f"{context} {task.template[0]}", f"{line[0]}#{task.template[1]}"
    if referrer.startswith("/") and line.startswith(folder := urls.folder_of(referrer), 1):
        line = f"{line[0]}.{line[1 + len(folder) :]}"
    return context, line


def unpack_task(host: str, context: str, line: str) -> Task:
    depth, referrer, *template = context[1:].split(" ", 2)
    form, rest = line[1], line[2:]
    if form == "[":
        url, attempts, chain, sitemap, replaces, request, before = json.loads(line[1:])
        task = Task(url, 0, None, 0, attempts, tuple(chain), sitemap, replaces)
        task.request, task.before = request, before and Record(*before)
    elif form == "#":
        task = Task(template[0].replace("{id}", rest))
    else:
        path = urls.folder_of(referrer) + rest if form == "." else line[1:]
        task = Task(_SCHEMES[line[0]] + host + path)
    task.depth = int(depth)
    task.referrer = _absolute(referrer, task.url) if referrer else None
    return task


def pack_priority(priority: int) -> str:
    """Return text that sorts the highest priority first. All zeros is kept for requeued tasks."""
    return f"{min(max(2**31 - priority, 1), 2**32 - 1):08x}"


def pack_counters(counts: Mapping[str, int]) -> str:
    return " ".join([f"{name}={count}" for name, count in counts.items()])


@dataclass(slots=True)
class Group:
    """Tasks that share a host, a priority and a context."""

    host: str
    priority: str
    context: str
    fingerprints: list[bytes] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)

    @property
    def weight(self) -> int:
        return GROUP_WEIGHT + len(self.lines)


def grouped(tasks: Iterable[Task]) -> list[Group]:
    """Pack tasks, in their order, into groups that are each light enough for one script."""
    groups: list[Group] = []
    filling: dict[tuple[str, int, str], Group] = {}
    for task in tasks:
        context, line = pack_task(task)
        key = host_of(task), task.priority, context
        group = filling.get(key)
        if group is None or group.weight >= MAX_WEIGHT:
            group = filling[key] = Group(key[0], pack_priority(task.priority), context)
            groups.append(group)
        group.fingerprints.append(task.fingerprint)
        group.lines.append(line)
    return groups


def batches(groups: Iterable[Group]) -> Iterator[list[Group]]:
    """Gather groups into as few calls as stay light enough."""
    batch: list[Group] = []
    weight = 0
    for group in groups:
        if batch and weight + group.weight > MAX_WEIGHT:
            yield batch
            batch, weight = [], 0
        batch.append(group)
        weight += group.weight
    if batch:
        yield batch


def group_arguments(groups: list[Group]) -> list[Argument]:
    arguments: list[Argument] = [len(groups)]
    for group in groups:
        fingerprints, lines = b"".join(group.fingerprints), "\n".join(group.lines)
        arguments += group.host, group.priority, group.context, fingerprints, lines
    return arguments
