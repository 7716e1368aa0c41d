"""What a page adds to a job: the result that its caller gets, and the counts that limit it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from crawler_project.extract.page import Page, media_type
from crawler_project.model.http import Reply
from crawler_project.model.job import BYTES, PAGES, SLOW_SELECTORS, Job
from crawler_project.model.outcome import Outcome
from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.model.text import Extracted, Kind
from crawler_project.processing import text
from crawler_project.rules import jobs
from crawler_project.rules.crawl import Rules
from crawler_project.rules.documents import MAX_TEXT_LENGTH, SELECTOR_TIME_LIMIT

_META_TAGS = (
    *("description", "keywords", "robots", "article:modified_time"),
    *("og:title", "og:description", "og:url", "og:image", "og:site_name", "og:locale"),
)
_LONGEST_VALUE = 1000
# About what Redis needs for a record without its texts.
_RECORD_SIZE = 200


class JobPage:
    """The steps of `PageContext` that differ in a job."""

    def __init__(self, job: Job, rules: Rules, task: Task) -> None:
        self._job = job
        self._rules = rules
        self._task = task
        # Set if text is extracted from it. The context's own is only that of a good response.
        self.page: Page | None = None

    def kind_of(self, reply: Reply, start: bytes) -> Kind | None:
        """Return what the body is, if the caller gets it."""
        status, task = reply.status or 0, self._task
        if task.sitemap or reply.error or (300 <= status < 400 and reply.header("location")):
            return None
        kind = text.kind_of(task, reply, start)
        if self._job.names_its_pages:
            return kind or ("plain" if not start or _is_text(reply) else None)
        # A seed that the patterns leave out is fetched only for its links.
        is_wanted = not (task.is_seed and self._rules.paths.cut(task.url))
        return kind if 200 <= status < 300 and is_wanted else None

    def finish(
        self, record: Record, page: Page | None, extracted: Extracted | None, outcome: Outcome
    ) -> Counter[str]:
        """Give the record its result, if it has one. Return what that adds to the counters."""
        counters: Counter[str] = Counter()
        page = page or self.page
        if self._job.kind == "map":
            record.result = {"meta": _meta_of(page)} if page and not self._task.sitemap else None
        elif extracted and extracted.text is None and extracted.error:
            self._note_failure(record, extracted, counters)
        elif extracted:
            text.fill_in(record, extracted)
            record.title = record.title or (page.title if page else None)
            record.result = self._result(page, extracted)
            record.text = record.text if "markdown" in self._job.content.formats else None
        self._note_links(record, outcome)
        counters[PAGES] = int(record.result is not None)
        counters[BYTES] = _RECORD_SIZE + _size([record.text, record.result, record.found])
        return counters

    def _note_failure(self, record: Record, extracted: Extracted, counters: Counter[str]) -> None:
        record.text_error = extracted.error
        if self._job.content.has_selectors and extracted.may_work_later:
            counters[SLOW_SELECTORS] = 1
            record.text_error = (
                f"selectors: includeTags and excludeTags took over {SELECTOR_TIME_LIMIT:g} s, "
                "or too much memory"
            )

    def _result(self, page: Page | None, extracted: Extracted) -> dict[str, Any]:
        task, formats = self._task, self._job.content.formats
        result: dict[str, Any] = {"source": (*task.chain, task.url)[0], "meta": _meta_of(page)}
        if "html" in formats and page:
            result["html"] = extracted.html or ""
        if "rawHtml" in formats:
            result["rawHtml"] = page.html if page else extracted.text or ""
        if "links" in formats:
            result["links"] = list(_first_links(page.links if page else ()))
        return result

    def _note_links(self, record: Record, outcome: Outcome) -> None:
        links = [task for task in outcome.tasks if not (task.sitemap or task.chain)]
        for task in outcome.tasks:
            if task.sitemap and not task.chain:
                task.priority = jobs.sitemap_priority(self._job)
        if self._job.ignores_query:
            for task in links:
                task.key = jobs.page_key(self._job, task.url)
        if self._job.kind == "map":
            record.found = [task.url for task in links] or None
            if not self._job.follows_links:  # a sitemap has said all that is wanted of them
                outcome.tasks = [task for task in outcome.tasks if task.sitemap or task.chain]


def _is_text(reply: Reply) -> bool:
    kind = media_type(reply.header("content-type"))
    return kind.startswith("text/") or kind.endswith(("/json", "+json", "/xml", "+xml"))


def _meta_of(page: Page | None) -> dict[str, str]:
    found = {}
    for name in _META_TAGS if page else ():
        if page and (values := page.meta("name", name) or page.meta("property", name)):
            found[name] = " ".join(values[0][:_LONGEST_VALUE].split())
    return found


def _first_links(links: Iterable[str]) -> Iterator[str]:
    room = MAX_TEXT_LENGTH
    for link in links:
        if (room := room - len(link)) < 0:
            return
        yield link


def _size(value: Any) -> int:
    if isinstance(value, dict | list):
        return sum(map(_size, value.values() if isinstance(value, dict) else value))
    return len(value.encode(errors="replace")) if value else 0
