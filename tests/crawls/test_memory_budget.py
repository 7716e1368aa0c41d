"""Large bodies: streamed if nobody reads them, and admitted within `--memory` if somebody does."""

import gzip
import hashlib
import random
import signal
import tempfile
import threading
import time

import pytest
from warcio import ArchiveIterator

from crawler_project import CrawlError, WebCrawler
from crawler_project.fetch.bodies import BodyLoader
from tests.support.cluster import read_lines
from tests.support.site import Answer, links
from tests.support.waiting import wait_until
from tests.worker.projects import notes, write_project

FILE = random.Random(1).randbytes(3_000_000)
ZIPPED = gzip.compress(FILE, 1)
SHA256 = hashlib.sha256(FILE).hexdigest()
BINARY = {"Content-Type": "application/zip"}
# Its share for large bodies has room for two files.
MEMORY = "20M"


def serve_files(site):
    chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n"
    files = {
        "/plain": Answer(FILE, headers=BINARY),
        "/chunked": Answer(raw=chunked % (len(FILE), FILE)),
        "/gzip": Answer(ZIPPED, headers=BINARY | {"Content-Encoding": "gzip"}),
    }
    site.pages = {"/": links(*files), **files}
    return [site.origin + path for path in files]


def serve_copies(site, count):
    site.pages = {f"/{n}": Answer(FILE, headers=BINARY) for n in range(count)}
    site.pages["/"] = links(*site.pages)


def archived(folder):
    found = {}
    for path in folder.iterdir():
        with path.open("rb") as file:
            for record in ArchiveIterator(file, check_digests="raise"):
                payload = record.raw_stream.read()
                if record.rec_type == "response":
                    found[record.rec_headers["WARC-Target-URI"]] = payload
    return found


@pytest.mark.parametrize("warc", [False, True])
def test_a_streamed_body_has_its_size_its_hash_and_its_archive(cluster, site, warc):
    urls = serve_files(site)
    site.pages["/"] += links("/untyped", "/broken")
    page = f"<html>{' ' * 2_000_000}{links('/last')}"
    site.pages["/untyped"] = Answer(page, headers={"Content-Type": ""})
    site.pages["/broken"] = Answer(ZIPPED[:-99], headers=BINARY | {"Content-Encoding": "gzip"})
    rows = cluster.run(site.url, "--retries", 0, *(["--warc", "warc"] if warc else []))
    assert [(rows[url]["size"], rows[url]["sha256"]) for url in urls] == [(len(FILE), SHA256)] * 3
    assert rows[site.origin + "/broken"]["error"].startswith("truncated")
    assert site.count("/last") == 1
    if warc:
        payloads = archived(cluster.folder / "warc")
        assert [payloads[url] for url in urls] == [FILE, FILE, ZIPPED]


def test_a_body_that_nobody_reads_is_never_held_whole(site, monkeypatch):
    urls, sizes, load = serve_files(site), [], BodyLoader.load

    async def watched(loader):
        await load(loader)
        sizes.append(len(loader._reply.body))

    monkeypatch.setattr(BodyLoader, "load", watched)
    assert WebCrawler(2).crawl(site.url) == {site.url, *urls}
    assert 0 < max(sizes) <= 2**16


def test_on_page_gets_whole_bodies_two_at_a_time_and_none_times_out(site):
    serve_copies(site, 8)
    held, most, seen, lock = set(), [], [], threading.Lock()

    def on_page(record, body):
        if record.url != site.url:
            with lock:
                held.add(record.url)
                most.append(len(held))
            time.sleep(0.7)
            seen.append((body == FILE, record.attempts))
            held.remove(record.url)

    WebCrawler(8, on_page=on_page, memory=MEMORY, timeout=2).crawl(site.url)
    assert (seen, max(most)) == ([(True, 1)] * 8, 2)


def test_a_temporary_folder_that_fails_stops_the_crawl_and_is_named(site, monkeypatch, tmp_path):
    serve_copies(site, 1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(CrawlError, match="TMPDIR"):
        WebCrawler(1, on_page=lambda *_: None).crawl(site.url)


HOLDING_SPIDER = """
import hashlib

class Mine(Base):
    name = "site"
    held = 0

    async def parse(self, response):
        if path(response) != "/":
            self.held += 1
            note("held", self.held)
            await asyncio.sleep(PAUSE)
            other = await self.crawler.engine.download_async(Request(response.urljoin("/0")))
            note("sha256", [hashlib.sha256(r.body).hexdigest() for r in (response, other)])
            self.held -= 1
        async for output in super().parse(response):
            yield output
"""


def test_callbacks_get_whole_bodies_within_the_budget_and_can_download_more(cluster, site):
    """The pages that wait have all the host's slots, here and in Scrapy's downloader."""
    serve_copies(site, 10)
    settings = f"""
    CRAWL_MEMORY, CRAWL_TIMEOUT, CRAWL_HUNG_AFTER, CRAWL_PER_HOST = {MEMORY!r}, 2, 1, 10
    DOWNLOAD_SLOTS = {{"127.0.0.1": {{"concurrency": 4}}}}
    SCRAPER_SLOT_MAX_ACTIVE_SIZE = 10**9
    """
    write_project(cluster, HOLDING_SPIDER, settings, "site", PAUSE=1)
    cluster.push(site.url)
    worker = cluster.start_worker()
    assert cluster.finish(worker) == site.urls
    assert (max(notes(cluster)["held"]), notes(cluster)["sha256"]) == (2, [[SHA256] * 2] * 10)
    assert {(record.error, record.attempts) for record in cluster.records()} == {(None, 1)}
    assert "Gave up waiting" not in worker.output


def test_a_worker_whose_bodies_wait_can_be_stopped(cluster, site):
    serve_copies(site, 6)
    settings = f"CRAWL_MEMORY, CRAWL_PER_HOST = {MEMORY!r}, 6"
    write_project(cluster, HOLDING_SPIDER, settings, "site", PAUSE=600)
    cluster.push(site.url)
    worker = cluster.start_worker()
    wait_until(lambda: len(notes(cluster).get("held", ())) == 2, "two callbacks")
    worker.signal(signal.SIGTERM)
    assert worker.wait(30) == 0
    assert "Traceback" not in worker.output
    assert (cluster.status().left, len(cluster.records())) == (6, 1)


SCRIPT = """
from scrapy import signals
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.utils.project import get_project_settings

def received(response):
    with open("sizes.jsonl", "a") as file:
        print(len(response.body), file=file)

process = AsyncCrawlerProcess(get_project_settings())
crawler = process.create_crawler("site")
crawler.signals.connect(received, signals.response_received)
process.crawl(crawler)
process.start()
"""


def test_a_signal_handler_of_the_plain_spider_gets_the_whole_body(cluster, site):
    serve_copies(site, 1)
    (cluster.folder / "script.py").write_text(SCRIPT)
    cluster.push(site.url)
    cluster.finish(cluster.start("script"))
    assert max(read_lines(cluster.folder / "sizes.jsonl")) == len(FILE)


def test_heavy_markup_is_crawled_and_reported(cluster, site):
    lines = "".join(f"<p><font color={n}>Line {n}" for n in range(2000))
    site.pages = {"/": lines + links("/deep"), "/deep": "<div>" * 200 + "The bottom."}
    cluster.run(site.url, "--markdown", "md", "--audit", "--redis", cluster.url)
    assert "read in a simpler form: 2 pages" in cluster.last.output
    text = "".join(path.read_text() for path in cluster.folder.rglob("*.md"))
    assert "Line 1999" in text
    assert "The bottom." in text
