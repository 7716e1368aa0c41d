"""The docs' tables are current, and their examples run."""

import re
import shlex
import signal

import pytest

import crawler_project
from crawler_project.cli import crawler
from crawler_project.model.record import FIELDS, OPTIONAL_FIELDS, TEXT_FIELDS
from crawler_project.options import OPTIONS
from tests.support.cluster import ROOT, read_lines
from tests.support.site import links
from tests.support.waiting import wait_until

PAGES = {path: path.read_text() for path in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]}
REFERENCE = PAGES[ROOT / "docs/reference.md"]


def option_row(option):
    flag = f"{option.flag} {option.metavar}".strip().replace("|", r"\|")
    return f"| `{flag}` | {option.show(option.default)} | {option.text} |"


@pytest.fixture
def examples(cluster, site):
    """Each Python example starts with its file's name."""
    for text in PAGES.values():
        for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", text, re.DOTALL):
            (cluster.folder / name.rpartition("/")[2]).write_text(code)
    cluster.environment["SITE"] = site.grow_tree(5).origin


def test_reference_lists_the_whole_public_surface():
    rows = "\n".join(map(option_row, OPTIONS.values()))
    assert rows in REFERENCE, "docs/reference.md needs this table:\n" + rows
    for name in (
        *crawler.commands,
        *FIELDS,
        *OPTIONAL_FIELDS,
        *TEXT_FIELDS,
        *crawler_project._HOMES,
    ):
        assert f"`{name}" in REFERENCE
    assert all(getattr(crawler_project, name) for name in crawler_project._HOMES)


def test_links_between_pages_lead_somewhere():
    for path, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            file = (path.parent / target).resolve() if target else path
            assert file.exists(), f"{path.name}: {target}"
            headings = re.findall(r"^#+ (.*)", PAGES.get(file, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert not anchor or anchor in anchors, f"{path.name}: {target}#{anchor}"


def test_migration_guide(examples, cluster, site):
    cluster.environment["SCRAPY_SETTINGS_MODULE"] = "settings"
    cluster.push(site.url, key="shop:start_urls")
    cluster.finish(cluster.start_worker("shop", "-o", "items.jsonl"), name="shop")
    sections = [item["section"] for item in read_lines(cluster.folder / "items.jsonl")]
    assert sections == ["home", *[site.url] * 4]


def test_extending(examples, cluster, site):
    site.pages["/"] += "<h1>Welcome</h1><a href=/login>"
    cluster.push(site.url, key="headings:start_urls")
    worker = cluster.start_worker("headings", "-o", "items.jsonl", SPIDER_MODULES="headings")
    assert cluster.finish(worker, name="headings") == site.urls
    assert {"page": site.url, "heading": "Welcome"} in read_lines(cluster.folder / "items.jsonl")


def test_corpus(examples, alone, site):
    def start(command):
        return alone.start_command(*shlex.split(command.replace("1h-30d", "1s-2s")))

    text = PAGES[ROOT / "docs/corpus.md"].replace("example.com", site.host)
    first, fresh, feed, again, tonight = re.findall(r"^crawler (.*)", text, re.MULTILINE)
    prose = "A kiln is an oven that gets hot enough to turn clay into pottery. " * 3
    site.pages = {"/": "Pottery " + links("/a", "/a?print"), "/a": prose, "/a?print": prose}
    assert start(first).wait() == 0
    script = alone.start("worth_indexing")
    assert (script.wait(), sorted(script.output.split())) == (0, [site.url, site.url + "a"])

    site.pages["/"] += " Sale"
    assert (start(again).wait(), start(tonight).wait()) == (0, 0)
    assert [row["url"] for row in read_lines(alone.folder / "tonight.jsonl")] == [site.url]

    run = start(fresh)
    run.wait_to_say("stays open")
    follower, file = start(feed), alone.folder / "changes.jsonl"
    del site.pages["/a?print"]
    wait_until(lambda: file.exists() and '"gone"' in file.read_text())
    for process in (follower, run):
        process.signal(signal.SIGTERM)
        process.wait()


def test_producer(examples, cluster, site):
    producer = cluster.start_command(
        "produce", "--generator", "mine:pages", "--dedupe", "mine:Filter"
    )
    assert cluster.finish(cluster.start_worker(), producer) == site.urls[1:4]


@pytest.mark.parametrize(("module", "output"), [("claim", ""), ("threads", "5 pages; {}\n")])
def test_scripts(examples, cluster, module, output):
    script = cluster.start(module)
    assert (script.wait(), script.output.endswith(output)) == (0, True), script.output
