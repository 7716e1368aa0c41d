"""Tasks, leases and records as they are stored. lua/includes/queue.lua outlines the queue.

Format 1 stored the fields of tasks and records by position. A migrated crawl still has
such entries, so both forms are read.
"""

import base64
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, cast

import msgpack

from crawler_project.frontier.shard import Argument
from crawler_project.model.lease import Lease, Purpose
from crawler_project.model.record import FIELDS, Record
from crawler_project.model.task import Task
from crawler_project.rules import tasks as task_rules
from crawler_project.rules import urls
from crawler_project.rules.domains import domain_of_host

# A script's time is about proportional to its weight: 1 for a task, more for a
# group or a lease. This much keeps one call to a few milliseconds.
MAX_WEIGHT = 300
GROUP_WEIGHT = 4
_BYTES_PER_WEIGHT = 4096

_SCHEMES = {"h": "http://", "s": "https://"}
_UP, _UP_WITH_EXTENSION = ".1234567", "abcdefgh"
_COMPRESS_FROM = 2048
_record_values = attrgetter(*FIELDS)
_REFERRER, _SHA256 = FIELDS.index("referrer"), FIELDS.index("sha256")
_NAMED_IN_RECORDS = [each.name for each in fields(Record) if each.name not in FIELDS]
_named_record_values = attrgetter(*_NAMED_IN_RECORDS)
# A task's depth, referrer and template are in its context, and its priority in its chunk.
_NAMED_IN_TASKS = {
    each.name: each.default
    for each in fields(Task)
    if each.name not in ("url", "depth", "referrer", "priority", "template", "key")
}
_task_values = attrgetter(*_NAMED_IN_TASKS)
_TASK_DEFAULTS = tuple(_NAMED_IN_TASKS.values())
_FORMAT_1_TASK = ("url", "attempts", "chain", "sitemap", "replaces", "request", "before")
_FORMAT_1_RECORD = (*FIELDS[:13], "data", "change", "validators", "links", "anchors", "sitemap")


def pack(value: Any) -> bytes:
    data: bytes = msgpack.packb(value, unicode_errors="surrogatepass")
    # A zlib stream starts with "x", which is no list or map in msgpack.
    return zlib.compress(data, 1) if len(data) > _COMPRESS_FROM else data


def unpack(data: bytes) -> Any:
    data = zlib.decompress(data) if data.startswith(b"x") else data
    return msgpack.unpackb(data, unicode_errors="surrogatepass")


def pack_record(record: Record) -> bytes:
    """Return a list: the named fields as a map, then the fields that every record has."""
    values = list(_record_values(record))
    values[_REFERRER] = record.referrer and _relative(record.referrer, record.url)
    values[_SHA256] = record.sha256 and bytes.fromhex(record.sha256)
    pairs = zip(_NAMED_IN_RECORDS, _named_record_values(record), strict=True)
    named = {name: value for name, value in pairs if value is not None}
    if record.request is not None:
        named["request"] = json.dumps(record.request)  # msgpack has no room for large numbers
    if record.text:  # it is most of what such a crawl stores, so it is worth the time
        return zlib.compress(msgpack.packb([named, *values], unicode_errors="surrogatepass"))
    return pack([named, *values])


def unpack_record(data: bytes) -> Record:
    values = unpack(data)
    if isinstance(values[0], dict):
        record = Record(*values[1:], **values[0])
    else:
        record = Record(**dict(zip(_FORMAT_1_RECORD, values, strict=False)))
    record.referrer = record.referrer and _absolute(record.referrer, record.url)
    if isinstance(digest := cast(object, record.sha256), bytes):
        record.sha256 = digest.hex()
    if isinstance(request := cast(object, record.request), str):
        record.request = json.loads(request)
    return record


def _relative(referrer: str, url: str) -> str:
    origin = urls.origin_of(url) if urls.is_http(url) else "\n"
    return referrer[len(origin) :] if referrer.startswith(origin + "/") else referrer


def _absolute(referrer: str, url: str) -> str:
    return urls.origin_of(url) + referrer if referrer.startswith("/") else referrer


def host_of(task: Task) -> str:
    return urls.host_of(task.url) if urls.is_http(task.url) else ""


def with_domain(host: str) -> str:
    """Return a host as `host_given` in lua/includes/domains.lua reads it."""
    return f"{host} {domain_of_host(host)}"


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

    After its scheme, the line has one of: a path; what `_shorten` returns; "#" and the ID for
    the context's template; or a JSON object of its fields.
    """
    url = task.url
    referrer = _relative(task.referrer, url) if task.referrer else ""
    context = f"<{task.depth} {referrer}"
    if (values := _task_values(task)) != _TASK_DEFAULTS:
        pairs = zip(_NAMED_IN_TASKS.items(), values, strict=True)
        named = {"url": url} | {name: value for (name, default), value in pairs if value != default}
        if task.key and task.request is not None:
            named["id"] = task_rules.id_of(task)
        return context, _scheme_of(url) + json.dumps(named, separators=(",", ":"), default=_named)
    line = plain_line(url)
    if task.template:
        return f"{context} {task.template[0]}", f"{line[0]}#{task.template[1]}"
    return context, line[0] + _shorten(line[1:], referrer) if referrer.startswith("/") else line


def _shorten(path: str, referrer: str) -> str:
    """Leave out of a path the folders and the file extension that it shares with its referrer's.

    The first character says how many folders up it goes, and whether it has that extension.
    """
    folder, up = urls.folder_of(referrer), 0
    while not path.startswith(folder):
        if (up := up + 1) == len(_UP):
            return path
        folder = _parent(folder)
    rest = path[len(folder) :]
    stem = rest.removesuffix(_extension(referrer))
    return (_UP if stem == rest else _UP_WITH_EXTENSION)[up] + stem


def _lengthen(short: str, referrer: str) -> str:
    form, rest = short[0], short[1:]
    if form == "/":
        return short
    folder = urls.folder_of(referrer)
    for _ in range((_UP + _UP_WITH_EXTENSION).index(form) % len(_UP)):
        folder = _parent(folder)
    return folder + rest + (_extension(referrer) if form in _UP_WITH_EXTENSION else "")


def _parent(folder: str) -> str:
    return folder[: folder.rindex("/", 0, -1) + 1]


def _extension(path: str) -> str:
    return path[path.rfind(".") :]


def unpack_task(host: str, context: str, line: str) -> Task:
    depth, referrer, *template = context[1:].split(" ", 2)
    form = line[1]
    if form == "{":
        task = _task_from_json(json.loads(line[1:]))
    elif form == "[":
        task = _task_from_format_1(context, line)
    elif form == "#":
        task = Task(template[0].replace("{id}", line[2:]))
    else:
        task = Task(_SCHEMES[line[0]] + host + _lengthen(line[1:], referrer))
    task.depth = int(depth)
    task.referrer = _absolute(referrer, task.url) if referrer else None
    return task


def _named(record: Record) -> dict[str, Any] | str:
    """Return a task's `before` for JSON. One with text stays compressed."""
    if record.text:
        return base64.b64encode(pack_record(record)).decode()
    return {f.name: value for f in fields(record) if (value := getattr(record, f.name)) is not None}


def _task_from_format_1(context: str, line: str) -> Task:
    values = dict(zip(_FORMAT_1_TASK, json.loads(line[1:]), strict=True))
    if values["before"]:
        values["before"] = dict(zip(_FORMAT_1_RECORD, values["before"], strict=True))
    task = _task_from_json(values)
    task.retries = task.attempts
    if task.request is not None:
        # Format 1 kept Scrapy's count in the meta, where `retry-failed` would not reset it.
        task.retries = task.request.get("meta", {}).pop("retry_times", task.attempts)
        # It stored no id, and the URL alone would not tell two POSTs apart. The first
        # character of the context is left out, because it changes when a lease is taken back.
        task.id = urls.fingerprint(context[1:] + line).hex()
    return task


def _task_from_json(values: dict[str, Any]) -> Task:
    if isinstance(values.get("before"), str):
        values["before"] = unpack_record(base64.b64decode(values["before"]))
    elif values.get("before"):
        values["before"] = Record(**values["before"])
    values |= {name: tuple(value) for name, value in values.items() if isinstance(value, list)}
    return Task(**values)


def unpack_lease(token: str, entry: bytes) -> tuple[Lease, str]:
    """Read what lua/includes/grants.lua wrote. Also return when its robots.txt was fetched."""
    host, purpose, context, line, facts = entry.decode().split("\n")
    pace, reached, stamp, tries, waited, given_up = facts.split(" ", 5)
    lease = Lease(token, unpack_task(host, context, line), cast(Purpose, purpose), int(pace) / 1000)
    lease.given_up, lease.deaths = given_up, 0 if context[0] == "<" else int(context[0])
    lease.reached = reached == "1"
    if lease.is_host_check:
        lease.tries, lease.waited = int(tries), int(waited) / 1000
        lease.answered, lease.has_copy = stamp == "answered", stamp != "nothing"
        return lease, "0"
    return lease, stamp


def pack_priority(priority: int) -> str:
    """Return text that sorts the highest priority first. All zeros is kept for requeued tasks."""
    return f"{min(max(2**31 - priority, 1), 2**32 - 1):08x}"


def unpack_priority(text: str) -> int:
    return 2**31 - int(text, 16)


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
    # Whether they wait for their level. See `rules/levels.py`.
    waits: bool = False
    # Of the lines. A task that carries a page's text can be large.
    size: int = 0

    @property
    def weight(self) -> int:
        return GROUP_WEIGHT + len(self.lines) + self.size // _BYTES_PER_WEIGHT


def grouped(tasks: Iterable[Task], waits: bool = False) -> list[Group]:
    """Pack tasks, in their order, into groups that are each light enough for one script."""
    groups: list[Group] = []
    filling: dict[tuple[str, int, str], Group] = {}
    for task in tasks:
        context, line = pack_task(task)
        key = host_of(task), task.priority, context
        group = filling.get(key)
        if group is None or group.weight >= MAX_WEIGHT:
            group = filling[key] = Group(key[0], pack_priority(task.priority), context, waits=waits)
            groups.append(group)
        group.fingerprints.append(task_rules.fingerprint_of(task))
        group.lines.append(line)
        group.size += len(line)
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
        priority = "+" + group.priority if group.waits else group.priority
        arguments += with_domain(group.host), priority, group.context, fingerprints, lines
    return arguments
