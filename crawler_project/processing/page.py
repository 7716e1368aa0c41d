"""The visit to one URL, from its lease to its record and its links."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime

from crawler_project.extract import assets, sitemaps
from crawler_project.extract.page import Page, is_html, link_target, media_type
from crawler_project.model.http import Fetch, FetchError, Reply
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Done, Retry
from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.processing.context import LeaseContext
from crawler_project.rules import redirects, retry, rounds, urls
from crawler_project.rules.crawl import Rules
from crawler_project.rules.robots import says_nofollow

# How deep sitemap may point at sitemap, and style sheet at style sheet beyond the depth limit.
MAX_NESTING = 5


class PageContext(LeaseContext):
    """Once `receive` says True, `record` is set, and so is `page` for a good HTML response.

    Redirects, sitemaps and assets are followed here. The page's own links are
    followed only when they are passed to `follow`, which is the spider's part.
    """

    record: Record

    def __init__(
        self,
        rules: Rules,
        lease: Lease,
        on_start: Callable[[Lease], None],
        worker: str,
        raw_links: bool = False,
    ) -> None:
        super().__init__(rules, lease, on_start)
        self.page: Page | None = None
        self._worker = worker
        self._raw_links = raw_links
        self._nofollow = False
        self._cut: set[str] = set()
        self._counters: Counter[str] = Counter()
        self._raw: list[Task] = []
        before = self.task.before
        self._before = before if before and before.url == self.task.url else None

    def refusal(self) -> FetchError | None:
        """Return why no request is made, if none is."""
        lease = self.lease
        if lease.deaths >= retry.FATAL_DEATHS:
            return FetchError("crashed", f"{lease.deaths} workers died or hung on it")
        if lease.given_up:
            return FetchError(*lease.given_up.split(": ", 1))
        if lease.robots and not lease.robots.allows(self.task.url):
            return FetchError("robots", "disallowed by robots.txt")
        return None

    def fetch(self) -> Fetch:
        task = self.task
        headers = self.rules.headers(task.url)
        if task.referrer and task.referrer.startswith(urls.origin_of(task.url) + "/"):
            headers.setdefault("Referer", task.referrer)
        if self._before:
            headers |= rounds.conditions(self._before, self.rules.reading_mark)
        return self._request(task.url, headers)

    def refuse(self, error: FetchError) -> None:
        """Record the URL without a request."""
        self.record = self._record(Reply(error=error), self.task.attempts)
        skipped = error.code == "robots" and not self.lease.given_up
        self._finish(f"{'skipped' if skipped else 'failed'}:{error.code}")

    def receive(self, reply: Reply) -> bool:
        self._note(self.task.url, reply)
        retries_left = self.rules.options.retries - self.task.attempts
        self.judge_host(reply, last_retry=retries_left == 1)
        if retry.is_transient(reply) and retries_left > 0:
            self.try_again(self.task)
            return False
        self.record = self._record(reply, self.task.attempts + 1)
        if reply.status == 304 and self._before:
            self.record = rounds.confirmed(self._before, self.record)
        elif self.record.redirect_to and urls.is_http(self.record.redirect_to):
            self._redirect(self.record.redirect_to, bool(reply.values("set-cookie")))
        elif self.record.ok:
            self._read(reply)
        self._finish(self._verdict(reply))
        return True

    def conclude(self, reply: Reply) -> None:
        """Record a reply and no more, for a spider that does its own retrying and following."""
        self.record = self._record(reply, self.task.attempts + 1)
        self._finish(self._verdict(reply))

    def judge_host(self, reply: Reply, last_retry: bool) -> None:
        task = self.task
        url = "" if task.request and "method" in task.request else task.url  # a probe is a GET
        self.outcome.news = retry.host_news(
            url, reply, task.attempts + 1, last_retry, self.rules.options
        )

    def try_again(self, task: Task) -> None:
        attempts = self.task.attempts + 1
        self.outcome.step = Retry(replace(task, attempts=attempts), retry.backoff(attempts))

    def within_limits(self, links: Iterable[str]) -> list[str]:
        """Return those of the page's links that no limit cuts, and count the others."""
        if self._raw_links or not self.is_inside:
            return list(links)
        cut = self.rules.cut
        return [url for url in links if not (limit := cut(url)) or self._passes(url, limit)]

    def follow(self, links: Iterable[str]) -> None:
        """Queue those of the page's links that are new and within the crawl's limits."""
        if not self.is_inside:
            return
        own = self.page.links if self.page else {}
        targets = (url if url in own else link_target(url, self.task.url) for url in links)
        self._follow(filter(None, targets), self.task.depth + 1)

    def _follow(self, targets: Iterable[str], depth: int) -> None:
        for url in self.rules.known.unknown(targets):
            if self._raw_links and not self._nofollow:
                self._raw.append(Task(url, depth, self.task.url))
            elif self._passes(url, "nofollow" if self._nofollow else self.rules.cut_at(url, depth)):
                self.outcome.tasks.append(Task(url, depth, self.task.url))

    def count_cut(self, url: str, limit: str) -> None:
        if url not in self._cut:
            self._cut.add(url)
            self._counters["cut:" + limit] += 1

    def _passes(self, url: str, limit: str) -> bool:
        if limit:
            self.count_cut(url, limit)
        return not limit

    def _record(self, reply: Reply, attempts: int) -> Record:
        task = self.task
        record = Record(task.url, task.referrer, task.depth, reply.status)
        record.fetched_at = datetime.now(UTC).isoformat(timespec="milliseconds")
        record.attempts, record.worker = attempts, self._worker
        record.content_type = media_type(reply.header("content-type"))[:200] or None
        record.sitemap = task.sitemap or None
        if reply.error:
            record.error = str(reply.error)
        else:
            record.size, record.sha256 = len(reply.body), hashlib.sha256(reply.body).hexdigest()
            record.redirect_to = redirects.location(task.url, reply)
        return record

    def _verdict(self, reply: Reply) -> str:
        if self.record.error:
            code = self.record.error.partition(":")[0]
            return f"{'skipped' if code == 'ignored' else 'failed'}:{code}"
        return f"failed:http-{reply.status}" if retry.is_transient(reply) else "fetched"

    def _finish(self, verdict: str) -> None:
        if isinstance(self.outcome.step, Done):  # judged once already, and then something broke
            self._counters.clear()
        self._counters[verdict] += 1
        if self.task.replaces and self.task.url in self.task.chain:
            # This URL was counted when it redirected, and is one URL still.
            self._counters.subtract(("discovered", "fetched"))
        if self.rules.round > 1:
            self.record.change = rounds.change(self._before, self.record)
        done = self.outcome.step = Done(self.record, self._counters, self._raw)
        if verdict.startswith("failed"):
            done.again = replace(self.task, attempts=0, chain=(), replaces=True)

    def _redirect(self, target: str, set_cookie: bool) -> None:
        task, rules = self.task, self.rules
        try:
            hop = redirects.next_hop(task, target, set_cookie, rules.options.max_redirects)
        except FetchError as error:
            self.record.error = str(error)
            return
        # What was fetched though it is out of scope, such as an asset, is followed to its end.
        free = task.is_seed or task.sitemap or task.url not in rules.scope
        if self._passes(target, rules.cut_anywhere(target) if free else rules.cut(target)):
            self.outcome.tasks.append(hop)
            if task.is_seed and target not in rules.scope:
                self.outcome.scope_entries.append(rules.scope.entry("wider", target))

    def _read(self, reply: Reply) -> None:
        task, options, content_type = self.task, self.rules.options, reply.header("content-type")
        self.record.validators = rounds.validators(reply, self.rules.reading_mark)
        maybe = task.sitemap or (options.sitemaps and sitemaps.looks_like_sitemap(reply.body))
        if maybe and self._read_sitemap(reply.body):
            return
        if is_html(content_type, reply.body):  # also where a sitemap was promised
            self._read_page(Page(task.url, reply.body, content_type), reply)
        elif self.record.content_type == "text/css" and (options.assets or options.audit):
            hrefs = assets.in_style(reply.body.decode(errors="replace"))
            self._read_references([], hrefs, task.url, "utf-8")

    def _read_page(self, page: Page, reply: Reply) -> None:
        rules, record = self.rules, self.record
        self.page, record.title = page, page.title
        tags = [*reply.values("x-robots-tag"), *page.meta("name", "robots", *rules.products)]
        self._nofollow = rules.options.robots and says_nofollow(tags, rules.products)
        if rules.selections:
            record.data = {each.name: page.select(each) for each in rules.selections}
        if rules.options.audit:
            record.anchors = page.anchors()
        if (rules.options.assets or rules.options.audit) and self.is_inside:
            self._read_references(page.hrefs(), assets.in_page(page), page.base, page.encoding)

    @property
    def is_inside(self) -> bool:
        """False for a URL that is only being checked, such as an outside link."""
        return self.task.is_seed or self.task.url in self.rules.scope

    def _read_references(
        self, links: Iterable[str], needed: Iterable[str], base: str, encoding: str
    ) -> None:
        rules, needed = self.rules, list(needed)
        if rules.options.audit:
            written = dict.fromkeys((*links, *needed))
            absolute = filter(None, (urls.parse(href, base, encoding) for href in written))
            self.record.links = list(dict.fromkeys(urls.split_userinfo(u)[0] for u in absolute))
        anywhere = rules.options.assets or rules.options.external
        too_deep = self.task.depth > rules.options.max_depth + MAX_NESTING
        targets = dict.fromkeys(link_target(href, base, encoding) for href in needed)
        for url in rules.known.unknown(filter(None, targets)):
            limit = rules.cut_anywhere(url) if anywhere or rules.scope.has_site(url) else "scope"
            if self._passes(url, limit or ("depth" if too_deep else "")):
                self.outcome.tasks.append(Task(url, self.task.depth + 1, self.task.url))

    def _read_sitemap(self, body: bytes) -> bool:
        """Return whether it listed anything."""
        task = self.task
        sitemap = sitemaps.read_sitemap(body, self.rules.options.max_size)
        if sitemap.cut:
            self._counters["cut:sitemap-size"] += sitemap.cut
        self._follow(filter(None, (link_target(href, task.url) for href in sitemap.pages)), 1)
        for url in filter(None, (link_target(href, task.url) for href in sitemap.sitemaps)):
            limit = "depth" if task.sitemap and task.depth >= MAX_NESTING else ""
            if self._passes(url, limit or self.rules.cut_anywhere(url)):
                depth = task.depth + 1 if task.sitemap else 1
                self.outcome.tasks.append(Task(url, depth, task.url, sitemap=True))
        return bool(sitemap.pages or sitemap.sitemaps)
