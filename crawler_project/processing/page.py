"""One page, from its lease to its record and its links."""

import hashlib
import logging
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from datetime import UTC, datetime

from crawler_project.errors import printable
from crawler_project.extract import scripts, sitemaps
from crawler_project.extract.page import Page, media_type
from crawler_project.extract.resolving import link_target
from crawler_project.model.http import Digest, Fetch, FetchError, Reply
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Done, HostHealth, Outcome, Retry
from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.model.text import Document, Extracted
from crawler_project.processing import comparing, screening, text, trap_guard, walls
from crawler_project.processing.context import LeaseContext
from crawler_project.processing.file_check import FileCheck
from crawler_project.processing.found import FoundTasks
from crawler_project.processing.job_results import JobPage
from crawler_project.processing.reading import BodyReader
from crawler_project.processing.rendering import Rendering
from crawler_project.rules import (
    access,
    credentials,
    link_checks,
    redirects,
    retry,
    rounds,
    tasks,
    urls,
)
from crawler_project.rules.crawl import Rules
from crawler_project.rules.robots import says_noindex

logger = logging.getLogger(__name__)


class PageContext(LeaseContext):
    """The steps, in their order. Only `close` is needed in every case.

    0. `ends_without_request`, which ends it if it is true.
    1. `downloaded`: judge the host by the reply.
    2. `retry`, which ends it; or `redirect`, which prepares the task for the target.
    3. `receive`: make the record.
    4. `document`: if there is one, the caller has its text extracted, and sets `extracted`.
    5. `read`: fill in `page` and `found_links`, and queue what sitemaps and assets lead to.
    6. `follow`: queue the page's links.
    7. `close`: return the outcome.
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
        # The spider's own items, each as JSON.
        self.items: list[bytes] = []
        # Whether a request was made, or a cache answered in its place.
        self.requested = False
        # Stands for a large body that nobody reads, of which the reply has only the start.
        self.digest: Digest | None = None
        # Set if the page has been in the browser.
        self.rendering: Rendering | None = None
        self.extracted: Extracted | None = None
        # False if a 304 would be of no use, because the page's file must be written again.
        self.is_conditional = True
        self._worker = worker
        self._found = FoundTasks(rules, self.task, self.outcome, raw_links)
        self._reader = BodyReader(rules, self.task, self._found)
        self._job = JobPage(rules.job, rules, self.task) if rules.job else None
        self._download: Reply | None = None
        self._received: Reply | None = None
        self._hop: Task | FetchError | None = None
        self._warnings: dict[str, str] = {}
        self._file_check: FileCheck | None = None
        self._wall_error = ""
        before = self.task.before
        # The record of the last visit. A redirect's target has that of another URL in its task.
        self.before = before if before and before.url == self.task.url else None
        self._role = self.task.role or (before and before.role) or ""

    def ends_without_request(self) -> bool:
        """Whether the task needs no request now. If so, its outcome is ready for `close`."""
        return screening.end_without_request(self.task, self._role, self.rules, self.outcome)

    @property
    def page(self) -> Page | None:
        return self._reader.page

    @property
    def found_links(self) -> dict[str, None]:
        return self._reader.links

    @property
    def is_inside(self) -> bool:
        return self._reader.is_inside

    @property
    def wants_text(self) -> bool:
        is_wanted = self.is_inside or self._job is not None
        return self.rules.extracts_text and self._role != "guess" and is_wanted

    def is_parsed(self, reply: Reply, start: bytes) -> bool:
        """Whether all of a body that starts like this is needed."""
        if self._reader.is_parsed(reply, start):
            return True
        if self._job:
            return self.wants_text and bool(self._job.kind_of(reply, start))
        is_good = 200 <= (reply.status or 0) < 300
        return is_good and self.wants_text and bool(text.kind_of(self.task, reply, start))

    def parse(self, url: str, reply: Reply) -> Page:
        return self._reader.parse(url, reply)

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
            may_be_mislabelled = options.sitemaps or self.wants_text
            self._file_check = FileCheck(self.is_parsed, may_be_mislabelled, options.max_size)
            fetch.is_enough = self._file_check.is_enough
        return fetch

    def headers(self, url: str) -> dict[str, str]:
        headers = super().headers(url)
        if self.before and self.is_conditional:
            headers |= rounds.conditions(self.before, self.rules.reading_mark)
        return headers

    def _is_first_contact(self, url: str) -> bool:
        task = self.task
        first = task.is_seed and not (task.chain or self.lease.reached)
        return first and url == task.url.partition("#")[0] and self.rules.scope.is_seeded(url)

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
            if self.rules.renders:
                target += redirects.route_after(url + urls.route_of(self.task.url), reply)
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
        record.with_text = self.rules.options.text or None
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
        if reply.status == 304 and self.before:
            record = rounds.confirmed(self.before, record)
        if (tags := reply.values("x-robots-tag")) and says_noindex(tags, self.rules.products):
            record.noindex = True
        target = None
        if isinstance(self._hop, FetchError):
            record.error = str(self._hop)
        elif self._hop and record.redirect_to and not self._wall_error:
            target = self._hop.url if self._found.follow_redirect(self._hop) else None
        record.error = record.error or self._wall_error or None
        if task.is_seed and urls.is_http(task.url):
            self._seed_answered(target)
        self._note_rendering(record)
        if self.before:
            rounds.carry_through_outage(self.before, record)
        self.record, self._received = record, reply
        self._compare()
        return record

    def _compare(self) -> None:
        """Set the record's `change` by what is known of the page so far."""
        if self.record and (self.rules.round > 1 or self.task.before):
            is_like_file = self.extracted.is_like_earlier if self.extracted else None
            self.record.change = comparing.change_of(
                self.before, self.record, self.page, is_like_file
            )

    def _note_rendering(self, record: Record) -> None:
        rendering = self.rendering
        record.rendered = bool(rendering) if rendering or self.rules.renders else None
        if rendering:
            self._found.counters.update(
                {f"browser:{k}": n for k, n in rendering.counts.items() if n}
            )
            if rendering.error and not record.error:
                record.error = f"render: {rendering.error}"
            if rendering.warning:
                self.warn("needs-javascript", rendering.warning)

    def _seed_answered(self, target: str | None) -> None:
        """Widen the scope by a seed's answer, and try its folder's sitemap."""
        task, rules = self.task, self.rules
        self.outcome.scope_entries += rules.scope.entries_after((*task.chain, task.url), target)
        guess = rules.options.sitemaps and sitemaps.guess_for_seed(task.url, target)
        if guess and not (self.lease.given_up or rules.cut_anywhere(guess)):
            self.outcome.tasks.append(Task(guess, referrer=task.url, sitemap=True, role="guess"))

    def document(self, url: str, reply: Reply) -> Document | None:
        """Return what text is to be extracted from, if the crawl wants it and the reply has any."""
        record = self.record
        if not (self.wants_text and record):
            return None
        if self._job:
            kind = self._job.kind_of(reply, reply.body)
        else:
            is_new = record.ok and record.status != 304
            kind = text.kind_of(self.task, reply, reply.body) if is_new else None
        if not kind:
            return None
        page = self.parse(url, reply) if kind == "html" else None
        document = text.document_of(kind, url, reply, page, record, self.rules.options)
        if self._job and self.rules.job:
            self._job.page, document.content = page, self.rules.job.content
        return document

    def read(self, url: str, reply: Reply) -> None:
        """Read the body, if the response is a good one."""
        record = self.record
        if not (record and record.ok) or record.status == 304:
            return
        if not (self.rendering and self.rendering.is_used):  # a 304 says nothing of its data
            record.validators = rounds.validators(reply, self.rules.reading_mark)
        self._reader.read(url, reply, record)
        if page := self.page:
            if page.simplified:
                self.note_simplified("; ".join(page.simplified))
            if self.task.is_seed and self.rules.options.max_depth:
                self._warn_if_dead_end(page)
            if not self.rules.renders and scripts.may_be_shell(page, self.task.is_seed):
                self._warn_if_shell(page)
        if self.extracted:
            text.fill_in(record, self.extracted)
            if self.extracted.simplified:
                self.note_simplified("; ".join(self.extracted.simplified))
        self._compare()

    def _warn_if_shell(self, page: Page) -> None:
        if self.is_inside and not self._role and scripts.is_shell(page):
            self.warn("needs-javascript", "it is an empty shell")

    def _warn_if_dead_end(self, seed: Page) -> None:
        links = [url for url in seed.links if url != self.task.url and not self.rules.cut(url)]
        robots = self.lease.robots
        if links and self._found.nofollow:
            self.warn("nofollow", "a robots tag says nofollow")
        elif (
            links
            and robots
            and all(
                urls.same_origin(url, self.task.url) and not robots.allows(url) for url in links
            )
        ):
            self.warn("nofollow", "robots.txt disallows all its links")

    def within_limits(self, links: Collection[str]) -> list[str]:
        """Return those of the page's links that no limit cuts, and count the others."""
        if self._found.is_for_producer or not self.is_inside:
            return list(links)
        cut, passes = self.rules.cut, self._found.passes
        links = self._found.on_own_sites(links)
        return [url for url in links if not (limit := cut(url)) or passes(url, limit)]

    def follow(self, links: Iterable[str]) -> None:
        """Queue those of the page's links that are new and within the crawl's limits."""
        self._found.follow(self._targets(links), self.task.depth + 1)

    def links_to_follow(self, links: Iterable[str]) -> list[str]:
        """Return the URLs that `follow` would queue, for a caller who queues them itself."""
        new = self.rules.known.unknown(self._targets(links))
        return self._found.allowed(new, self.task.depth + 1)

    def _targets(self, links: Iterable[str]) -> Iterable[str]:
        if not ((self.page or self.found_links) and self.is_inside):
            return ()
        if self.rules.job and not self.rules.job.follows_links:
            return ()
        own, base = self.found_links, self._reader.url
        if links is own:
            return own
        return filter(None, (url if url in own else link_target(url, base) for url in links))

    def count_cut(self, url: str, limit: str) -> None:
        self._found.count_cut(url, limit)

    def warn(self, code: str, text: str) -> None:
        """Add this page to one of the crawl's warnings."""
        self._warnings.setdefault(code, f"{printable(self.task.url, 150)}: {text}")

    def meet_wall(self, what: str, is_lost: bool) -> None:
        """Note that the page wants a login. A lost one fails, so `retry-failed` brings it back."""
        self.warn("login-wall", what)
        if is_lost:
            self._wall_error = f"login: {printable(what)}"

    def _warn_of_wall(self, record: Record) -> None:
        """With a session, the worker has judged the page already."""
        task = self.task
        if credentials.has_session(self.rules.options) or task.sitemap or self._role:
            return
        if (what := walls.wall_in(task, record, self.page)) and (
            self.is_inside or tasks.is_spiders_own(task)
        ):
            self.warn("login-wall", what)
            if task.is_seed:
                self._found.counters["walled_seeds"] = 1

    def note_simplified(self, how: str) -> None:
        """Count the page as one whose markup was too heavy to be read or converted as it is."""
        logger.info("Heavy markup in %s: %s.", printable(self.task.url), how)
        self._found.counters["simplified"] = 1

    def fail(self, text: str) -> None:
        """Count the page as failed because of the spider's code. What it found is kept."""
        self.warn("callback-error", text)
        if self.record and not self.record.error:
            self.record.error = f"callback: {printable(text)}"

    def close(self) -> Outcome:
        self._found.close()
        if self.record and self._job:
            counts = self._job.finish(self.record, self.page, self.extracted, self.outcome)
            self._found.counters.update(+counts)
        if self.record and self._received:
            self._warn_of_wall(self.record)
        if self.record:
            self.outcome.step = self._done(self.record)
        if self.record and self._received:
            found = [*self.outcome.tasks, *self._found.raw]
            self.outcome.observation = trap_guard.observation_of(
                self.task, self.rules, self.record, self._received, self.page, found
            )
        if self.record and self.page:
            comparing.add_page_mark(self.record, self.page, self.rules.tracks_changes)
        # A traceback may keep this context for a while.
        self._reader.forget_page()
        self._download = self._received = self._file_check = self.extracted = self._job = None
        return self.outcome

    def _done(self, record: Record) -> Done:
        task, counters = self.task, self._found.counters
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
        has_warned = bool(self._warnings)
        if record.ok and record.text_error:  # a 304 confirms this one too
            self.warn("no-text", record.text_error)
        counters.update(f"warning:{code}" for code in self._warnings)
        if self.items:
            counters["items"] = len(self.items)
        spawned = (*task.spawned, *(tasks.id_of(t) for t in self.outcome.tasks if t.remade))
        has_callback = "callback" in (task.request or ())
        if self.items or spawned or has_callback or record.error or has_warned:
            record.validators = None  # after a 304, the next round would have nothing to parse
        if task.request is not None:
            record.request, record.task_id = task.request, task.id or None
        record.remade = task.remade or None
        failed_task = tasks.restarted(task, spawned) if verdict.startswith("failed") else None
        is_wanted = self.is_inside or tasks.is_spiders_own(task)
        mark = access.mark_of(task, record) if is_wanted and not task.sitemap else ""
        mark = mark and f"{self.rules.round} {mark}"
        raw = self._found.raw
        done = Done(record, counters, raw, failed_task, self.items, self._warnings, mark)
        done.is_refunded = self._job is not None and record.result is None
        return done

    def _verdict(self, record: Record) -> str:
        if record.status in link_checks.REFUSALS and self.is_outside_link:
            return "failed:callback" if record.error != record.download_error else "fetched"
        if record.error:
            code, given_up = record.error.partition(":")[0], self.lease.given_up
            skipped = code in link_checks.SKIPS and not given_up
            skipped = skipped or (link_checks.refused_robots(given_up) and self.is_outside_link)
            return f"{'skipped' if skipped else 'failed'}:{code}"
        transient = record.status in retry.TRANSIENT_STATUSES
        return f"failed:http-{record.status}" if transient else "fetched"
