"""The `master` strategy, the workers' side: they fetch, and send links to the producer."""

import time
from collections.abc import Iterator

from crawler_project.frontier import codec
from crawler_project.frontier.acks import Ack
from crawler_project.frontier.codec import Group
from crawler_project.frontier.frontier import Frontier, Route
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Done
from crawler_project.model.task import Task
from crawler_project.rules.tasks import fingerprint_of

# Seconds without a producer before a worker warns.
_WAIT_FOR_PRODUCER = 5.0


class MasterFrontier(Frontier):
    """A page's links go to the producer in the page's own commit, so none is lost."""

    raw_links = True
    _last_producer = 0.0

    def obstacle(self) -> str:
        now = self.crawl.snapshot()[0].now
        if now < int(self.crawl.fields("producer:ends")[0] or 0):
            self._last_producer = time.monotonic()
        self._last_producer = self._last_producer or time.monotonic()
        absent = time.monotonic() - self._last_producer > _WAIT_FOR_PRODUCER
        return "Waiting for a producer. Start `crawler produce`." if absent else ""

    def _route(self, lease: Lease, tasks: list[Task], raw: list[Task]) -> Route:
        # The producer's filter knows URLs, and cannot judge a task with a key of its own.
        route = super()._route(lease, [task for task in tasks if task.key], [])
        checked = [task for task in tasks if not task.key]
        route.found = _pack_found(raw, checked) if raw or checked else b""
        return route

    def _queue_level(self, groups: list[Group]) -> bytes:
        links: list[Task] = []
        keyed: list[Group] = []
        for group in groups:
            own = Group(group.host, group.priority, group.context)
            for fingerprint, line in zip(group.fingerprints, group.lines, strict=True):
                task = codec.unpack_task(group.host, group.context, line)
                task.priority = codec.unpack_priority(group.priority)
                if fingerprint == fingerprint_of(task):
                    links.append(task)
                else:  # it has a key of its own
                    own.fingerprints.append(fingerprint)
                    own.lines.append(line)
            keyed += [own] if own.lines else []
        self._add(keyed)
        return _pack_found([], links) if links else b""

    def _acked(self, ack: Ack, in_time: bool) -> None:
        super()._acked(ack, in_time)
        if in_time and isinstance(done := ack.outcome.step, Done):
            # A link that is cut here may be taken from another page, or once the scope is wider.
            cut_at = self.rules.cut_at
            self.rules.known.update([t.url for t in done.raw if not cut_at(t.url, t.depth)])


def _pack_found(raw: list[Task], checked: list[Task]) -> bytes:
    depth, referrer = (raw[0].depth, raw[0].referrer) if raw else (0, None)
    packed = [(task.priority, codec.host_of(task), *codec.pack_task(task)) for task in checked]
    return codec.pack([depth, referrer, [task.url for task in raw], packed])


def unpack_found(data: bytes) -> Iterator[tuple[Task, bool]]:
    """Yield one page's tasks, each with whether the crawl's limits have yet to be applied."""
    depth, referrer, links, checked = codec.unpack(data)
    for priority, *packed in checked:
        task = codec.unpack_task(*packed)
        task.priority = priority
        yield task, False
    for url in links:
        yield Task(url, depth, referrer), True
