"""One page, from its lease to its record and its links."""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime

from crawler_project.errors import printable
from crawler_project.extract import assets, links, sitemaps
from crawler_project.extract.page import (
    Page,
    hrefs_in_file,
    is_html,
    is_svg,
    link_target,
    link_targets,
    media_type,
)
from crawler_project.model.http import Digest, Fetch, FetchError, Reply
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Done, HostHealth, Outcome, Retry
from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.processing import screening, trap_guard, undecided
from crawler_project.processing.context import LeaseContext
from crawler_project.processing.file_check import FileCheck
from crawler_project.rules import access, link_checks, redirects, retry, rounds, tasks, urls
from crawler_project.rules.crawl import Rules
from crawler_project.rules.robots import says_nofollow, says_noindex

logger = logging.getLogger(__name__)

# How deep sitemap may point at sitemap, and style sheet at style sheet beyond the depth limit.
MAX_NESTING = 5


class PageContext(LeaseContext):
    """The steps, in their order. Only `close` is needed in every case.

    0. `ends_without_request`, which ends it if it is true.
    1. `downloaded`: judge the host by the reply.
    2. `retry`, which ends it; or `redirect`, which prepares the task for the target.
    3. `receive`: make the record.
    4. `read`: fill in `page` and `found_links`, and queue what sitemaps and assets lead to.
    5. `follow`: queue the page's links.
    6. `close`: return the outcome.
    """

    def __init__(
        self,
        rules: Rules,
        lease: Lease,
        on_start: Callable[[Lease], None],
        worker: str,
        raw_links: bool = False,
    ) -> None:
        super().__init__(rules, lease, on_start)
        self.record: Record | None = None
        self.page: Page | None = None
        # What is requested for each link of the body and the headers. A file can have some too.
        self.found_links: dict[str, None] = {}
        # The spider's own items, each as JSON.
        self.items: list[bytes] = []
        # Whether a request was made, or a cache answered in its place.
        self.requested = False
        # Stands for a large body that nobody reads, of which the reply has only the start.
        self.digest: Digest | None = None
        self._worker = worker
        self._raw_links = raw_links
        self._nofollow = False
        self._download: Reply | None = None
        self._received: Reply | None = None
        self._hop: Task | FetchError | None = None
        self._cut: set[str] = set()
        self._counters: Counter[str] = Counter()
        self._warnings: dict[str, str] = {}
        self._raw: list[Task] = []
        self._url = self.task.url
        self._undecided: set[str] = set()
        self._file_check: FileCheck | None = None
        before = self.task.before
        self._before = before if before and before.url == self.task.url else None
        self._role = self.task.role or (before and before.role) or ""

    def ends_without_request(self) -> bool:
        """Whether the task needs no request now. If so, its outcome is ready for `close`."""
        return screening.end_without_request(self.task, self._role, self.rules, self.outcome)

    @property
    def is_outside_link(self) -> bool:
        """Whether the URL is requested only for `--external`, to see that it works."""
        task = self.task
        if not self.rules.options.external or task.sitemap or self._is_wanted_asset:
            return False
        return not (tasks.is_spiders_own(task) or self.is_inside)

    @property
    def _is_wanted_asset(self) -> bool:
        return self.rules.options.assets and self._role == "asset"

    def is_turned_away(self, reply: Reply) -> bool:
        """Whether an outside link's host refuses to say if it works. That is not retried."""
        return reply.status in link_checks.REFUSALS and self.is_outside_link

    def refusal(self) -> FetchError | None:
        refusal = super().refusal()
        if refusal or self.requested or not self.is_outside_link:
            return refusal
        return self.rules.rate_limited.refusal(self.task.url)

    def fetch(self, url: str) -> Fetch:
        fetch, options = super().fetch(url), self.rules.options
        if self.is_outside_link or (options.audit and not self._is_wanted_asset):
            self._file_check = FileCheck(self.is_parsed, options.sitemaps, options.max_size)
            fetch.is_enough = self._file_check.is_enough
        return fetch

    def headers(self, url: str) -> dict[str, str]:
        headers = super().headers(url)
        if self._before:
            headers |= rounds.conditions(self._before, self.rules.reading_mark)
        return headers

    def _is_first_contact(self, url: str) -> bool:
        task = self.task
        first = task.is_seed and not (task.chain or self.lease.reached)
        return first and url == task.url and self.rules.scope.is_seeded(url)

    def downloaded(self, url: str, reply: Reply) -> None:
        self._note_connection(url, reply)
        self.requested, self._download = True, reply
        self._judge_host(last_retry=False)
        if self.is_outside_link and not self.rules.scope.has_site(self.task.url):
            if self.rules.rate_limited.note(self.task.url, reply, self.rules.options.max_hold):
                self.outcome.health = HostHealth()  # its other links are passed over, not held
            elif self.is_turned_away(reply) and self.outcome.health.state == "refusing":
                self.outcome.health.state = "unknown"  # it is no outage, so nobody probes it
                self.outcome.health.hold = self.outcome.health.hold or retry.backoff(1)

    def _judge_host(self, last_retry: bool) -> None:
        if self._download:
            task = self.task
            url = task.url if task.method == "GET" else ""  # a probe is a GET
            self.outcome.health = retry.host_health(
                url, self._download, task.attempts + 1, last_retry, self.rules.options
            )

    def retry(self, task: Task, most_retries: int) -> None:
        """Send `task`, which stands for this one, back for another try after a wait."""
        retries = self.task.retries + 1
        self._judge_host(last_retry=retries == most_retries)
        task = replace(task, attempts=self.task.attempts + 1, retries=retries)
        self.outcome.step = Retry(task, retry.backoff(retries))

    def redirect(self, url: str, reply: Reply) -> Task | None:
        """If the reply to `url` is a redirect, return its target, which the commit will queue."""
        target = redirects.location(url, reply)
        if target and urls.is_http(target):
            try:
                most = self.rules.options.max_redirects
                self._hop = redirects.next_hop(self.task, url, target, reply, most)
            except FetchError as error:
                self._hop = error.bare()
        return self._hop if isinstance(self._hop, Task) else None

    def receive(self, url: str, reply: Reply) -> Record:
        """Make the record. `url` is the task's, unless a middleware has rewritten it."""
        task = self.task
        record = Record(task.url, task.referrer, task.depth, reply.status)
        record.fetched_at = datetime.now(UTC).isoformat(timespec="milliseconds")
        record.attempts, record.worker = task.attempts + self.requested, self._worker
        record.content_type = media_type(reply.header("content-type"))[:200] or None
        record.sitemap, record.role = task.sitemap or None, self._role or None
        if reply.error:
            record.error = str(reply.error)
        elif self._file_check and self._file_check.has_stopped:
            record.size = self._file_check.size
        else:
            body = reply.body
            record.size, record.sha256 = self.digest or (
                len(body),
                hashlib.sha256(body).hexdigest(),
            )
            record.redirect_to = redirects.location(url, reply)
        if reply.status == 304 and self._before:
            record = rounds.confirmed(self._before, record)
        if (tags := reply.values("x-robots-tag")) and says_noindex(tags, self.rules.products):
            record.noindex = True
        target = None
        if isinstance(self._hop, FetchError):
            record.error = str(self._hop)
        elif self._hop and record.redirect_to and self._follow_redirect(self._hop):
            target = self._hop.url
        if task.is_seed and urls.is_http(task.url):
            self._seed_answered(target)
        if self.rules.round > 1:
            record.change = rounds.change(self._before, record)
        self.record, self._received = record, reply
        return record

    def _follow_redirect(self, hop: Task) -> bool:
        task, rules = self.task, self.rules
        # What was fetched though it is out of scope, such as an asset, is followed to its end.
        free = task.is_seed or task.sitemap or task.url not in rules.scope
        free = free or tasks.is_spiders_own(task)
        if not free:
            self._note_undecided([hop.url])
        if not self._passes(hop.url, rules.cut_anywhere(hop.url) if free else rules.cut(hop.url)):
            return False
        self.outcome.tasks.append(hop)
        if hop.after_post and hop.method == "GET":
            # It is fetched even if it was seen. If it was not, no link must fetch it again.
            key = tasks.request_key(hop.url, hop.request or {})
            self.outcome.seen.append(Task(hop.url, key=key))
        return True

    def _seed_answered(self, target: str | None) -> None:
        """Widen the scope by a seed's answer, and try its folder's sitemap."""
        task, rules = self.task, self.rules
        self.outcome.scope_entries += rules.scope.entries_after((*task.chain, task.url), target)
        guess = rules.options.sitemaps and sitemaps.guess_for_seed(task.url, target)
        if guess and not (self.lease.given_up or rules.cut_anywhere(guess)):
            self.outcome.tasks.append(Task(guess, referrer=task.url, sitemap=True, role="guess"))

    def warn(self, code: str, text: str) -> None:
        """Add this page to one of the crawl's warnings."""
        self._warnings.setdefault(code, f"{printable(self.task.url, 150)}: {text}")

    def note_simplified(self, how: str) -> None:
        """Count the page as one whose markup was too heavy to be read or converted as it is."""
        logger.info("Heavy markup in %s: %s.", printable(self.task.url), how)
        self._counters["simplified"] = 1

    def fail(self, text: str) -> None:
        """Count the page as failed because of the spider's code. What it found is kept."""
        self.warn("callback-error", text)
        if self.record and not self.record.error:
            self.record.error = f"callback: {printable(text)}"

    def close(self) -> Outcome:
        if spawned := self.task.spawned:
            self.outcome.tasks = [t for t in self.outcome.tasks if tasks.id_of(t) not in spawned]
        if self._undecided:
            self.outcome.tasks = [
                undecided.stand_in(t) if self._is_undecided(t) else t for t in self.outcome.tasks
            ]
        if self.record:
            self.outcome.step = self._done(self.record)
        if self.record and self._received:
            found = [*self.outcome.tasks, *self._raw]
            self.outcome.observation = trap_guard.observation_of(
                self.task, self.rules, self.record, self._received, self.page, found
            )
        # A traceback may keep this context for a while.
        self.page = self._download = self._received = None
        self._file_check = None  # it refers to this context
        return self.outcome

    def _note_undecided(self, targets: Iterable[str]) -> None:
        """Call this before the links are judged: a seed may be decided at any moment."""
        scope, entries = self.rules.scope, self.outcome.scope_entries
        for url in targets if scope.has_undecided else ():
            folders = scope.undecided_folders(url)
            if folders and not any(scope.entry("wider", each) in entries for each in folders):
                self._undecided.add(url)

    def _is_undecided(self, task: Task) -> bool:
        is_link = not (task.key or task.role or task.sitemap or tasks.is_spiders_own(task))
        return is_link and task.url in self._undecided

    def _done(self, record: Record) -> Done:
        task, counters = self.task, self._counters
        verdict = self._verdict(record)
        counters[verdict] += 1
        if record.status:
            counters[f"status:{record.status}"] += 1
        if record.change:
            counters[f"change:{record.change}"] += 1
        if task.replaces and task.url in task.chain:
            # This URL was counted when it redirected, and is one URL still.
            # A chain that began in format 1 has statuses only for its later hops.
            earlier = zip(task.chain[::-1], task.chain_statuses[::-1], strict=False)
            statuses = [f"status:{status}" for url, status in earlier if url == task.url]
            counters.subtract(("discovered", "fetched", *statuses[:1]))
        if task.is_seed and verdict == "skipped:robots":
            self.warn("nofollow", "robots.txt disallows it")
        elif "nofollow" in self._warnings and any(map(tasks.is_spiders_own, self.outcome.tasks)):
            del self._warnings["nofollow"]  # the spider's own requests carry the crawl on
        counters.update(f"warning:{code}" for code in self._warnings)
        if self.items:
            counters["items"] = len(self.items)
        spawned = (*task.spawned, *(tasks.id_of(t) for t in self.outcome.tasks if t.remade))
        has_callback = "callback" in (task.request or ())
        if self.items or spawned or has_callback or record.error or self._warnings:
            record.validators = None  # after a 304, the next round would have nothing to parse
        if task.request is not None:
            record.request, record.task_id = task.request, task.id or None
        record.remade = task.remade or None
        failed_task = tasks.restarted(task, spawned) if verdict.startswith("failed") else None
        is_wanted = self.is_inside or tasks.is_spiders_own(task)
        mark = access.mark_of(task, record) if is_wanted and not task.sitemap else ""
        mark = mark and f"{self.rules.round} {mark}"
        return Done(record, counters, self._raw, failed_task, self.items, self._warnings, mark)

    def _verdict(self, record: Record) -> str:
        if record.status in link_checks.REFUSALS and self.is_outside_link:
            return "failed:callback" if record.error != record.download_error else "fetched"
        if record.error:
            code, given_up = record.error.partition(":")[0], self.lease.given_up
            skipped = code in ("robots", "ignored", link_checks.RATE_LIMITED) and not given_up
            skipped = skipped or (link_checks.refused_robots(given_up) and self.is_outside_link)
            return f"{'skipped' if skipped else 'failed'}:{code}"
        transient = record.status in retry.TRANSIENT_STATUSES
        return f"failed:http-{record.status}" if transient else "fetched"

    def within_limits(self, links: Iterable[str]) -> list[str]:
        """Return those of the page's links that no limit cuts, and count the others."""
        if self._raw_links or not self.is_inside:
            return list(links)
        cut = self.rules.cut
        return [url for url in links if not (limit := cut(url)) or self._passes(url, limit)]

    def follow(self, links: Iterable[str]) -> None:
        """Queue those of the page's links that are new and within the crawl's limits."""
        self._follow(self._targets(links), self.task.depth + 1)

    def links_to_follow(self, links: Iterable[str]) -> list[str]:
        """Return the URLs that `follow` would queue, for a caller who queues them itself."""
        return self._allowed(self.rules.known.unknown(self._targets(links)), self.task.depth + 1)

    def _targets(self, links: Iterable[str]) -> Iterable[str]:
        if not ((self.page or self.found_links) and self.is_inside):
            return ()
        own, base = self.found_links, self._url
        return filter(None, (url if url in own else link_target(url, base) for url in links))

    def _allowed(self, targets: list[str], depth: int) -> list[str]:
        self._note_undecided(targets)
        cut_at, nofollow = self.rules.cut_at, "nofollow" if self._nofollow else ""
        return [url for url in targets if self._passes(url, nofollow or cut_at(url, depth))]

    def _follow(self, targets: Iterable[str], depth: int) -> None:
        new, referrer = self.rules.known.unknown(targets), self.task.url
        if self._raw_links and not self._nofollow:
            self._note_undecided(new)
            self._raw += [Task(url, depth, referrer) for url in new if url not in self._undecided]
            new = [url for url in new if url in self._undecided]
        self.outcome.tasks += [Task(url, depth, referrer) for url in self._allowed(new, depth)]

    def count_cut(self, url: str, limit: str) -> None:
        if url not in self._cut:
            self._cut.add(url)
            self._counters["cut:" + limit] += 1

    def _passes(self, url: str, limit: str) -> bool:
        if limit:
            self.count_cut(url, limit)
        return not limit

    def is_parsed(self, reply: Reply, start: bytes) -> bool:
        """Whether `read` will need all of a body that starts like this."""
        content_type = reply.header("content-type")
        return 200 <= (reply.status or 0) < 300 and (
            is_html(content_type, start)
            or self._is_wanted_style_sheet(content_type)
            or (is_svg(content_type) and self.is_inside)
            or self._may_be_sitemap(start)
        )

    def _may_be_sitemap(self, body: bytes) -> bool:
        wanted = self.rules.options.sitemaps
        return self.task.sitemap or (wanted and sitemaps.looks_like_sitemap(body))

    def _is_wanted_style_sheet(self, content_type: str) -> bool:
        options = self.rules.options
        return (options.assets or options.audit) and media_type(content_type) == "text/css"

    def read(self, url: str, reply: Reply) -> None:
        """Read the body of a good response, as a sitemap, a page or another file."""
        record, content_type = self.record, reply.header("content-type")
        if not (record and record.ok) or record.status == 304:
            return
        record.validators = rounds.validators(reply, self.rules.reading_mark)
        if self._may_be_sitemap(reply.body) and self._read_sitemap(reply.body):
            return
        self._url, declared = url, links.in_headers(url, reply)
        tags, products = reply.values("x-robots-tag"), self.rules.products
        if is_html(content_type, reply.body):  # also where a sitemap was promised
            self.page = Page(url, reply.body, content_type, declared.hrefs)
            tags = [*tags, *self.page.meta("name", "robots", *products)]
        self._nofollow = self.rules.options.robots and says_nofollow(tags, products)
        if self.page:
            record.noindex = says_noindex(tags, products) or None
            self._read_page(self.page, declared, record)
        else:
            self._read_file(url, reply, declared.hrefs)

    def _read_file(self, url: str, reply: Reply, header_links: list[str]) -> None:
        content_type, hrefs = reply.header("content-type"), []
        if self.is_inside:
            hrefs = [*hrefs_in_file(url, reply.body, content_type), *header_links]
            self.found_links = link_targets(hrefs, url)
        if self._is_wanted_style_sheet(content_type):
            needed = assets.in_style(reply.body.decode(errors="replace"))
            self._read_references(hrefs, needed, url, "utf-8")
        elif hrefs:
            self._read_references(hrefs, (), url, "utf-8")

    def _read_page(self, page: Page, headers: links.Declared, record: Record) -> None:
        rules = self.rules
        self.found_links, record.title = page.links, page.title
        if page.simplified:
            self.note_simplified("; ".join(page.simplified))
        record.canonical = page.other_page(headers.canonical, page.declared.canonical)
        record.refresh_to = page.other_page(headers.refresh_to, page.declared.refresh_to)
        if self.task.is_seed and rules.options.max_depth:
            self._warn_if_dead_end(page)
        if rules.selections:
            record.data = {each.name: page.select(each) for each in rules.selections}
        if rules.options.audit and not page.simplified:  # that may have cost it some anchors
            record.anchors = page.anchors()
        if (rules.options.assets or rules.options.audit) and self.is_inside:
            needed = [
                *assets.in_page(page),
                *(assets.loaded_late(page) if rules.options.assets else ()),
            ]
            self._read_references(page.hrefs(), needed, page.base, page.encoding)

    def _warn_if_dead_end(self, seed: Page) -> None:
        links = [url for url in seed.links if url != self.task.url and not self.rules.cut(url)]
        robots = self.lease.robots
        if links and self._nofollow:
            self.warn("nofollow", "a robots tag says nofollow")
        elif (
            links
            and robots
            and all(
                urls.same_origin(url, self.task.url) and not robots.allows(url) for url in links
            )
        ):
            self.warn("nofollow", "robots.txt disallows all its links")

    @property
    def is_inside(self) -> bool:
        """False for a URL that is only being checked, such as an outside link."""
        return self.task.is_seed or self.task.url in self.rules.scope

    def _read_references(
        self, links: Iterable[str], needed: Iterable[str], base: str, encoding: str
    ) -> None:
        rules, needed = self.rules, list(needed)
        if rules.options.audit and self.record:
            written = dict.fromkeys((*links, *needed))
            absolute = filter(None, (urls.parse(href, base, encoding) for href in written))
            self.record.links = list(dict.fromkeys(urls.split_userinfo(u)[0] for u in absolute))
        anywhere = rules.options.assets or rules.options.external
        too_deep = self.task.depth > rules.options.max_depth + MAX_NESTING
        for url in rules.known.unknown(link_targets(needed, base, encoding)):
            limit = rules.cut_anywhere(url) if anywhere or rules.scope.has_site(url) else "scope"
            if self._passes(url, limit or ("depth" if too_deep else "")):
                role = "" if url in self.found_links and url in rules.scope else "asset"
                self.outcome.tasks.append(Task(url, self.task.depth + 1, self.task.url, role=role))

    def _read_sitemap(self, body: bytes) -> bool:
        """Return whether it listed anything."""
        task = self.task
        sitemap = sitemaps.read_sitemap(body, self.rules.options.max_size)
        if sitemap.pages:
            self._counters["sitemaps"] += 1
        if sitemap.cut:
            self._counters["cut:sitemap-size"] += sitemap.cut
        self._follow(filter(None, (link_target(href, task.url) for href in sitemap.pages)), 1)
        for url in filter(None, (link_target(href, task.url) for href in sitemap.sitemaps)):
            limit = "depth" if task.sitemap and task.depth >= MAX_NESTING else ""
            if self._passes(url, limit or self.rules.cut_anywhere(url)):
                depth = task.depth + 1 if task.sitemap else 1
                self.outcome.tasks.append(Task(url, depth, task.url, sitemap=True))
        return bool(sitemap.pages or sitemap.sitemaps)
