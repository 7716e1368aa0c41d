"""The docs' tables are current, and their examples run.

The examples of a cluster, an audit, an archive, a login, proxies, rendering and the API are run
by the tests of those parts.
"""

import csv
import re
import shlex
import shutil
import signal

import click
import pytest

import crawler_project
from crawler_project.cli import crawler
from crawler_project.model.record import FIELDS, OPTIONAL_FIELDS, TEXT_FIELDS
from crawler_project.options import OPTIONS
from crawler_project.reports.text import with_flags
from crawler_project.reports.traps import trap_warning
from crawler_project.reports.warnings import MESSAGES
from tests.support.cluster import ROOT, read_lines
from tests.support.docs import Page, code_blocks, commands_in
from tests.support.site import links
from tests.support.waiting import wait_until

PAGES = {path: path.read_text() for path in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]}
REFERENCE = PAGES[ROOT / "docs/reference.md"]


def option_row(option):
    flag = f"{option.flag} {option.metavar}".strip().replace("|", r"\|")
    return f"| `{flag}` | {option.show(option.default)} | {option.text} |"


@pytest.fixture
def ours(site):
    return {"https://example.com": site.grow_tree(5).origin}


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


def test_readme_lists_every_page():
    listed = set(re.findall(r"^\| \[.*?\]\((\S+)\)", PAGES[ROOT / "README.md"], re.MULTILINE))
    assert listed == {str(path.relative_to(ROOT)) for path in PAGES} - {"README.md"}


def test_files_that_the_docs_and_the_code_name_exist():
    package = ROOT / "crawler_project"
    for path, text in PAGES.items():
        for name in re.findall(r"`(\w+/[\w/]+\.(?:py|lua))`", text):
            folders = ROOT, package, package / "frontier"
            assert any((folder / name).exists() for folder in folders), f"{path.name}: {name}"
    for path in [*package.rglob("*.py"), *ROOT.glob("*.yml")]:
        for name in re.findall(r"(?<!/)docs/[\w-]+\.md", path.read_text()):
            assert ROOT / name in PAGES, f"{path.name}: {name}"


def test_commands_in_the_docs_and_the_warnings_have_only_real_flags():
    advice = {code: with_flags(text, " --name shop") for code, text in MESSAGES.items()}
    for place, text in (PAGES | advice).items():
        typed = [line for block in code_blocks(text, "sh") for line in commands_in(block)]
        for line in (*typed, *re.findall(r"`(crawler [^`]+)`", text)):
            if re.match("crawler [a-z]", line):
                _, name, *words = shlex.split(line)
                command = crawler.commands[name]
                parameters = command.get_params(click.Context(command))
                known = {flag for each in parameters for flag in (*each.opts, *each.secondary_opts)}
                flags = {word for word in words if re.match(r"--?\w", word)}
                assert flags <= known, f"{place}: {line}"


def test_every_warning_has_a_section_with_something_to_type():
    text = PAGES[ROOT / "docs/warnings.md"]
    sections = dict(part.split("\n", 1) for part in text.split("\n## ")[1:])
    assert sections.keys() == {*MESSAGES, trap_warning([], 1, 1, 0).code}
    for code, section in sections.items():
        assert f"| [`{code}`](#{code}) |" in text
        assert re.search("^crawler |`crawler ", section, re.MULTILINE), code


def test_make_crawl(alone, ours, site):
    page = Page(alone, "README.md", ours)
    for name in ("Makefile", "requirements.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, alone.folder)
    for name in ("bin/python", ".installed"):  # or make would install the project again
        (alone.folder / ".venv" / name).touch()
    for name in ("MAKEFLAGS", "ARGS", "VENV"):  # those of `make test`
        alone.environment.pop(name, None)
    page.run(commands_in(page.blocks[0])[0])
    assert sorted(row["url"] for row in read_lines(alone.folder / "pages.jsonl")) == site.urls


def test_migration_guide(cluster, site):
    Page(cluster, "docs/migrating.md", {})
    cluster.environment["SCRAPY_SETTINGS_MODULE"] = "settings"
    cluster.push(site.grow_tree(5).url, key="shop:start_urls")
    cluster.finish(cluster.start_worker("shop", "-o", "items.jsonl"), name="shop")
    sections = [item["section"] for item in read_lines(cluster.folder / "items.jsonl")]
    assert sections == ["home", *[site.url] * 4]


def test_scraping(alone, ours, site):
    site.pages["/"] += "<h1>Welcome</h1><a href=/login>"
    alone.environment["PYTHONPATH"] = str(ROOT)  # the spider is found in the working folder
    page = Page(alone, "docs/scraping.md", ours)
    page.run(page.blocks[0])
    items = csv.DictReader((alone.folder / "items.csv").read_text().splitlines())
    assert sorted((item["page"], item["heading"]) for item in items) == [
        (url, "Welcome" if url == site.url else "") for url in site.urls
    ]


def test_corpus(alone, site):
    page = Page(alone, "docs/corpus.md", {"example.com": site.host, "1h-30d": "1s-2s"})
    first, fresh, feed, nightly = page.blocks
    prose = "A kiln is an oven that gets hot enough to turn clay into pottery. " * 3
    site.pages = {"/": "Pottery " + links("/a", "/a?print"), "/a": prose, "/a?print": prose}
    page.run(first)
    script = alone.start("worth_indexing")
    assert (script.wait(), sorted(script.output.split())) == (0, [site.url, site.url + "a"])

    site.pages["/"] += " Sale"
    page.run(nightly)
    assert [row["url"] for row in read_lines(alone.folder / "tonight.jsonl")] == [site.url]

    run = page.start(fresh)
    run.wait_to_say("stays open")
    follower, file = page.start(feed), alone.folder / "changes.jsonl"
    del site.pages["/a?print"]
    wait_until(lambda: file.exists() and '"gone"' in file.read_text())
    for process in (follower, run):
        process.signal(signal.SIGTERM)
        process.wait()


def test_producer(cluster, ours, site):
    page = Page(cluster, "docs/strategies.md", ours)
    producer = page.start(commands_in(page.blocks[0])[-1])
    assert cluster.finish(cluster.start_worker(), producer) == site.urls[1:4]


@pytest.mark.parametrize(
    ("name", "module", "output"),
    [("strategies", "claim", ""), ("python", "threads", "5 pages; {}\n")],
)
def test_scripts(cluster, ours, name, module, output):
    Page(cluster, f"docs/{name}.md", ours)
    script = cluster.start(module)
    assert (script.wait(), script.output.endswith(output)) == (0, True), script.output
