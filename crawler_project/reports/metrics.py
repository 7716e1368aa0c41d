"""A crawl's status in Prometheus's text format. Importing this needs the `dashboard` extra."""

from collections import Counter
from collections.abc import Iterator, Mapping

from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from crawler_project.model.status import Status

_STATES = ("waiting", "running", "paused", "idle", "finished")
_URL_STATES = ("queued", "delayed", "leased", "fetched", "failed", "skipped")


def render_metrics(status: Status | None) -> bytes:
    """Return the body of /metrics. With no status, it says only that the crawl is not up."""
    return generate_latest(_StatusCollector(status))


class _StatusCollector(Collector):
    """All are gauges: `retry-failed` and a new round can make the counts go down."""

    def __init__(self, status: Status | None) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status
        yield GaugeMetricFamily("crawler_up", "1 if the crawl can be read.", int(bool(status)))
        if status is None:
            return

        def gauge(name: str, doc: str, value: float) -> Metric:
            family = GaugeMetricFamily(f"crawler_{name}", doc, labels=["crawl"])
            family.add_metric([status.name], value)
            return family

        def labelled(name: str, doc: str, label: str, values: Mapping[str, float]) -> Metric:
            family = GaugeMetricFamily(f"crawler_{name}", doc, labels=["crawl", label])
            for key, value in values.items():
                family.add_metric([status.name, key], value)
            return family

        states = {state: int(state == status.state) for state in _STATES}
        urls = {state: getattr(status, state) for state in _URL_STATES}
        pages = {worker.name: worker.pages for worker in status.workers}
        # Prometheus refuses two samples with the same labels, so equal codes are added up.
        warnings: Counter[str] = Counter()
        for warning in status.warnings:
            warnings[warning.code] += warning.count
        yield labelled("state", "1 for the state that the crawl is in.", "state", states)
        yield labelled("urls", "URLs discovered, by state.", "state", urls)
        yield labelled("failed_urls", "URLs that failed.", "reason", status.failed_by)
        yield labelled("skipped_urls", "URLs that were skipped.", "reason", status.skipped_by)
        yield labelled("cut_links", "Links that were not followed.", "reason", status.cut)
        yield labelled("worker_pages", "Pages done by each live worker.", "worker", pages)
        yield labelled("responses", "Records by HTTP status.", "status", status.by_status)
        yield labelled("warnings", "The count of each warning.", "code", warnings)
        yield labelled("changes", "Pages or visits by what changed.", "change", status.changes)
        yield labelled("revisits", "The schedule of --revisit.", "kind", status.revisits)
        yield gauge("items", "The spider's own items that were stored.", status.items)
        yield gauge("pages_per_second", "The rate over the last few seconds.", status.rate)
        yield gauge("workers", "Live workers.", len(status.workers))
        yield gauge("held_hosts", "Hosts listed as holding the crawl back.", len(status.hosts))
        yield gauge("unread_seeds", "Seeds that no worker has read yet.", status.seeds)
        if proxies := status.proxies:
            up = {each.name: int(each.state in ("working", "unused")) for each in proxies}
            answers = {each.name: each.answers for each in proxies}
            failures = {each.name: each.failures for each in proxies}
            yield labelled("proxy_up", "0 if a proxy rests, or is unsure.", "proxy", up)
            yield labelled("proxy_answers", "Answers through each proxy.", "proxy", answers)
            yield labelled("proxy_failures", "Each proxy's own failures.", "proxy", failures)
