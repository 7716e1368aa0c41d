"""`crawler run` with a spider of the user's, and what it says at the end."""

import re
import shlex
import signal

import pytest

from tests.support import redis_server
from tests.support.cluster import read_lines
from tests.support.site import Answer, links

SPIDERS = """
import asyncio, os
from scrapy import Request
from crawler_project import SiteSpider

class Plain(SiteSpider):
    def parse_page(self, response):
        if os.path.exists("broken"):
            raise KeyError("price")
        yield {"page": response.url}

class Listed(Plain):
    def __init__(self, **arguments):
        super().__init__(**arguments)
        self.start_urls = [os.environ["SITE"]]

    def parse_page(self, response):
        import pydantic
        for item in super().parse_page(response):
            yield pydantic.create_model("Page", page=str)(**item)

    async def closed(self, reason):
        await asyncio.sleep(0.3)  # meanwhile, the run sees the end and sends SIGTERM
        print("closed in full")

class Slow(Plain):
    async def start(self):
        await asyncio.sleep(1)
        yield Request(os.environ["SITE"])

class Empty(Plain):
    async def start(self):
        for url in ():
            yield Request(url)
"""


@pytest.fixture(autouse=True)
def spiders(alone, site):
    redis_server.program()
    (alone.folder / "mine.py").write_text(SPIDERS)
    alone.environment["SITE"] = site.url


@pytest.mark.parametrize("spider", ["Listed", "Slow"])
def test_spider_can_bring_its_own_seeds(alone, site, spider):
    site.grow_tree(5)
    arguments = "--spider", f"mine:{spider}", "--strict", "--items", "items.jsonl"
    assert sorted(alone.run(*arguments)) == site.urls
    assert sorted(item["page"] for item in read_lines(alone.folder / "items.jsonl")) == site.urls
    assert ("closed in full" in alone.last.stderr) == (spider == "Listed")


@pytest.mark.parametrize("flags", [["mine:Plain"], ["mine:Empty", "--state", "s", "--workers", 2]])
def test_spider_without_seeds_is_refused(alone, flags):
    done = alone.command("run", "--spider", *flags, exits=2)
    assert "There is nothing to crawl" in done.stderr.splitlines()[-1]
    assert list((alone.folder / "tmp").iterdir()) == []


def test_items_without_a_file_are_mentioned_early_and_at_the_end(alone, site):
    site.pages = {"/": links("/slow"), "/slow": Answer("<p>late", delay=1.5)}
    done = alone.command("run", site.url, "--spider", "mine:Plain")
    assert re.search("The spider yields items.*run with --items FILE", done.stderr)
    assert re.search("The spider yielded 2 items.*run with --items FILE", done.stdout)


def test_items_file_of_a_crawl_without_items(alone, site):
    done = alone.command("run", site.grow_tree(1).url, "--items", "items.json", "--state", "s")
    assert "Wrote 0 items to items.json. The crawl has no items" in done.stdout
    done = alone.command("export", "--follow", "--items", "items.jsonl", "--state", "s")
    assert "Added 0 items to items.jsonl. The crawl has no items" in done.stderr


def test_failed_callbacks_keep_the_state_and_the_printed_commands_retry_them(alone, site):
    (alone.folder / "broken").touch()
    site.grow_tree(3)
    flags = "--spider", "mine:Listed", "--items", "items.jsonl", "--strict"
    run = alone.start_command("run", *flags)
    assert run.wait() == 3
    assert "Nothing could be crawled" not in run.output
    assert "`crawler retry-failed --state " in run.output
    (alone.folder / "broken").unlink()
    retry, resume = re.findall(r"^  crawler (.*)", run.output, re.MULTILINE)
    assert "--strict" in resume
    alone.command(*shlex.split(retry))
    alone.command(*shlex.split(resume))
    assert sorted(item["page"] for item in read_lines(alone.folder / "items.jsonl")) == site.urls


def test_only_strict_minds_a_failed_page(alone, site):
    site.pages = {"/": links("/bad", "/missing"), "/bad": Answer(status=500)}
    alone.command("run", site.url, "--state", "s", "--retries", 0)
    alone.command("run", "--state", "s", "--strict", exits=3)
    assert "1 x 200, 1 x 404, 1 x 500" in alone.command("status", "--state", "s").stdout
    done = alone.command("export", "--state", "s", "--name", "other", exits=1)
    assert done.stderr == "There is no crawl named 'other' in s. Choose one with --name: 'site'.\n"


def test_interrupted_strict_run_exits_as_interrupted(alone, site):
    site.grow_tree(200).delay = 0.05
    run = alone.start_command("run", site.url, "--strict", "--items", "my items.csv")
    site.wait_for_requests(3)
    run.signal(signal.SIGINT)
    assert run.wait() == 130
    assert "--items 'my items.csv' --strict" in run.output
    assert not (alone.folder / "my items.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("run URL --items ./pages.jsonl", 2, "cannot both go to pages.jsonl"),
        ("run URL --items - -o /dev/stdout", 2, "cannot both go to standard output"),
        ("run URL --items items.xyz", 2, ".jsonl"),
        ("run URL --items no/items.csv", 1, "Create its folder"),
        ("run URL --items items.csv --no-keep-items", 2, "--no-keep-items"),
        ("export --state s --follow --items items.csv", 2, "such as items.jsonl"),
    ],
)
def test_bad_items_file_gets_one_line_before_any_request(alone, site, arguments, status, said):
    done = alone.command(*arguments.replace("URL", site.url).split(), exits=status)
    assert said in done.stderr
    assert (len(done.output.splitlines()), site.log) == (1, [])
