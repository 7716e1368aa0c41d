"""The crawls in Prometheus's text format. Importing this needs the `dashboard` extra."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from crawler_project.model.status import Status
from crawler_project.reports.listing import Listed
from crawler_project.reports.summary import under

_STATES = ("waiting", "running", "paused", "idle", "finished")
_URL_STATES = ("queued", "delayed", "leased", "fetched", "failed", "skipped")

# A name, a help text, the name of the label beside `crawl`, and a value for each of its values.
_Labelled = tuple[str, str, str, Mapping[str, float]]


def render_metrics(crawls: Sequence[Listed], is_up: bool) -> bytes:
    """Return the body of /metrics."""
    return generate_latest(_CrawlCollector(crawls, is_up))


class _CrawlCollector(Collector):
    def __init__(self, crawls: Sequence[Listed], is_up: bool) -> None:
        self._crawls = crawls
        self._is_up = is_up

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("crawler_up", "1 if the crawls can be read.", int(self._is_up))
        families: dict[str, GaugeMetricFamily | CounterMetricFamily] = {}
        for crawl in self._crawls:
            for name, doc, label, values in _metrics(crawl):
                if name not in families:
                    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
                    labels = ["crawl", label] if label else ["crawl"]
                    families[name] = kind(f"crawler_{name}", doc, labels=labels)
                for key, value in values.items():
                    families[name].add_metric([crawl.status.name, key][: 1 + bool(label)], value)
        yield from families.values()


def _metrics(crawl: Listed) -> Iterator[_Labelled]:
    yield _plain("readable", "1 if this crawl can be read.", int(not crawl.problem))
    if not crawl.problem:
        yield from _gauges(crawl.status)
        yield from _counters(Counter(crawl.totals))
        yield from _proxies(crawl.status) if crawl.status.proxies else ()


def _plain(name: str, doc: str, value: float) -> _Labelled:
    return name, doc, "", {"": value}


def _gauges(status: Status) -> Iterator[_Labelled]:
    """These follow `status`, so `retry-failed` and a new round can make them go down."""
    states = {state: int(state == status.state) for state in _STATES}
    urls = {state: getattr(status, state) for state in _URL_STATES}
    pages = {worker.name: worker.pages for worker in status.workers}
    # Prometheus refuses two samples with the same labels, so equal codes are added up.
    warnings: Counter[str] = Counter()
    for warning in status.warnings:
        warnings[warning.code] += warning.count
    yield "state", "1 for the state that the crawl is in.", "state", states
    yield "urls", "URLs discovered, by state.", "state", urls
    yield "failed_urls", "URLs that failed.", "reason", status.failed_by
    yield "skipped_urls", "URLs that were skipped.", "reason", status.skipped_by
    yield "cut_links", "Links that were not followed.", "reason", status.cut
    yield "worker_pages", "Pages done by each live worker.", "worker", pages
    yield "responses", "Records by HTTP status.", "status", status.by_status
    yield "warnings", "The count of each warning.", "code", warnings
    yield "changes", "Pages or visits by what changed.", "change", status.changes
    yield "revisits", "The schedule of --revisit.", "kind", status.revisits
    yield _plain("items", "The spider's own items that were stored.", status.items)
    yield _plain("pages_per_second", "The rate over the last few seconds.", status.rate)
    yield _plain("workers", "Live workers.", len(status.workers))
    yield _plain("held_hosts", "Hosts listed as holding the crawl back.", len(status.hosts))
    yield _plain("unread_seeds", "Seeds that no worker has read yet.", status.seeds)


def _counters(totals: Counter[str]) -> Iterator[_Labelled]:
    failed, skipped = under("failed:", totals), under("skipped:", totals)
    pages = {
        "fetched": totals["fetched"],
        "failed": sum(failed.values()),
        "skipped": sum(skipped.values()),
    }
    yield "pages_total", "Pages that were done, in all rounds.", "result", pages
    yield "failures_total", "Pages that failed, also if retried since.", "reason", failed
    yield "http_responses_total", "Pages by HTTP status.", "status", under("status:", totals)
    yield "page_changes_total", "Pages by what changed.", "change", under("change:", totals)
    yield "links_cut_total", "Links that were cut for good.", "reason", under("cut:", totals)
    yield _plain("stored_items_total", "Items that were stored.", totals["items"])
    yield _plain("visits_total", "Visits of --revisit after a page's first.", totals["visits"])


def _proxies(status: Status) -> Iterator[_Labelled]:
    up = {each.name: int(each.state in ("working", "unused")) for each in status.proxies}
    answers = {each.name: each.answers for each in status.proxies}
    failures = {each.name: each.failures for each in status.proxies}
    yield "proxy_up", "0 if a proxy rests, or is unsure.", "proxy", up
    yield "proxy_answers", "Answers through each proxy.", "proxy", answers
    yield "proxy_failures", "Each proxy's own failures.", "proxy", failures
    yield "proxy_responses_total", "Answers through each proxy.", "proxy", answers
    yield "proxy_errors_total", "Each proxy's own failures.", "proxy", failures
