"""The tasks that one page leads to, within the crawl's limits."""

from collections import Counter
from collections.abc import Collection, Iterable

from crawler_project.extract import link_texts
from crawler_project.extract.page import Page
from crawler_project.model.outcome import Outcome
from crawler_project.model.task import Task
from crawler_project.processing import undecided
from crawler_project.rules import tasks
from crawler_project.rules.crawl import Rules


class FoundTasks:
    """Adds to a page's outcome the tasks that no limit cuts, and counts the others."""

    def __init__(self, rules: Rules, task: Task, outcome: Outcome, is_for_producer: bool) -> None:
        # Whether a producer applies the limits to the links. They are then gathered in `raw`.
        self.is_for_producer = is_for_producer
        self.raw: list[Task] = []
        # Whether a robots tag cuts all links.
        self.nofollow = False
        # The page's links whose text says that they log out or delete.
        self.unsafe: set[str] = set()
        # What the page adds to the crawl's counters.
        self.counters: Counter[str] = Counter()
        self._rules = rules
        self._task = task
        self._outcome = outcome
        self._cut: set[str] = set()
        self._undecided: set[str] = set()

    def follow(self, targets: Iterable[str], depth: int) -> None:
        new, referrer = self._safe(self._rules.known.unknown(targets)), self._task.url
        if self.is_for_producer and not self.nofollow:
            self._note_undecided(new)
            self.raw += [Task(url, depth, referrer) for url in new if url not in self._undecided]
            new = [url for url in new if url in self._undecided]
        self._outcome.tasks += [Task(url, depth, referrer) for url in self.allowed(new, depth)]

    def allowed(self, targets: list[str], depth: int) -> list[str]:
        targets = self._safe(targets)
        self._note_undecided(targets)
        if self.nofollow:
            self._count_all(targets, "nofollow")
            return []
        cut_at = self._rules.cut_at
        return [url for url in self.on_own_sites(targets) if self.passes(url, cut_at(url, depth))]

    def on_own_sites(self, targets: Collection[str]) -> Collection[str]:
        """Cut the links to other sites all at once, where nothing but their host decides."""
        if self._rules.job or self._rules.options.external:
            return targets
        own = self._rules.scope.on_own_sites(targets)
        if len(own) < len(targets):
            self._count_all(set(targets).difference(own), "scope")
        return own

    def find_unsafe(self, page: Page) -> None:
        self.unsafe = set(filter(self._rules.gets_credentials, link_texts.unsafe_links(page)))

    def _safe(self, targets: list[str]) -> list[str]:
        if not (unsafe := self.unsafe):
            return targets
        cut = self._rules.cut
        return [
            url for url in targets if url not in unsafe or self.passes(url, cut(url) or "unsafe")
        ]

    def follow_redirect(self, hop: Task) -> bool:
        task, rules = self._task, self._rules
        # What was fetched though it is out of scope, such as an asset, is followed to its end.
        free = task.is_seed or task.sitemap or task.url not in rules.scope
        free = free or tasks.is_spiders_own(task)
        if not free:
            self._note_undecided([hop.url])
        if not self.passes(hop.url, rules.cut_anywhere(hop.url) if free else rules.cut(hop.url)):
            return False
        self._outcome.tasks.append(hop)
        if hop.after_post and hop.method == "GET":
            # It is fetched even if it was seen. If it was not, no link must fetch it again.
            key = tasks.request_key(hop.url, hop.request or {})
            self._outcome.seen.append(Task(hop.url, key=key))
        return True

    def add(self, task: Task) -> None:
        """Queue a task that the caller has judged, such as an asset."""
        self._outcome.tasks.append(task)

    def note_lastmod(self, url: str, lastmod: str) -> None:
        self._outcome.lastmods[url] = lastmod

    def passes(self, url: str, limit: str) -> bool:
        if limit:
            self.count_cut(url, limit)
        return not limit

    def count_cut(self, url: str, limit: str) -> None:
        if url not in self._cut:
            self._cut.add(url)
            self.counters["cut:" + limit] += 1

    def _count_all(self, links: Iterable[str], limit: str) -> None:
        before = len(self._cut)
        self._cut.update(links)
        if count := len(self._cut) - before:
            self.counters["cut:" + limit] += count

    def _note_undecided(self, targets: Iterable[str]) -> None:
        """Call this before the links are judged: a seed may be decided at any moment."""
        scope, entries = self._rules.scope, self._outcome.scope_entries
        for url in targets if scope.has_undecided else ():
            folders = scope.undecided_folders(url)
            if folders and not any(scope.entry("wider", each) in entries for each in folders):
                self._undecided.add(url)

    def close(self) -> None:
        """Drop what an earlier try has queued, and put stand-ins in place of undecided links."""
        outcome = self._outcome
        if spawned := self._task.spawned:
            outcome.tasks = [t for t in outcome.tasks if tasks.id_of(t) not in spawned]
        if self._undecided:
            outcome.tasks = [
                undecided.stand_in(t) if self._is_undecided(t) else t for t in outcome.tasks
            ]

    def _is_undecided(self, task: Task) -> bool:
        is_link = not (task.key or task.role or task.sitemap or tasks.is_spiders_own(task))
        return is_link and task.url in self._undecided
