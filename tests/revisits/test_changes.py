"""`export --changes`."""

import signal

import pytest

from crawler_project.frontier.readers import FOLLOWER_LASTS
from crawler_project.frontier.records import read_records
from crawler_project.model.task import Task
from crawler_project.model.text import Extracted
from crawler_project.outputs.follow_changes import ChangeFollower
from tests.revisits.conftest import HOME
from tests.support.cluster import read_lines
from tests.support.site import Answer, links
from tests.support.waiting import wait_until


def follow(world, path, drain=False):
    """Start a follower, let it catch up, and return the titles that the file has."""
    follower = ChangeFollower(world.crawl, path, drain)
    with follower.file.opened():
        while follower.move(world.crawl.home):
            pass
    return [row["title"] for row in read_lines(path)]


def edit(world, *titles):
    for title in titles:
        world.pages["/"] = f"<title>{title}</title>"
        world.run_for(10) if world.frontier else world.start(revisit="10s")


@pytest.mark.parametrize("drain", [False, True])
def test_changes_wait_for_a_follower_that_is_away(world, tmp_path, drain):
    path = tmp_path / "changes.jsonl"
    edit(world, "a")
    follow(world, path, drain)
    edit(world, "b", "b", "c", "d")
    with path.open("a") as file:
        file.write('{"url": "cut off by a kill')
    assert follow(world, path, drain) == ["a", "b", "c", "d"]
    assert world.crawl.home.command("XLEN", "records") == (0 if drain else 1)
    edit(world, "d", "e")
    assert follow(world, path, drain) == ["a", "b", "c", "d", "e"]


def test_follower_that_stays_away_is_not_waited_for(world, tmp_path, caplog):
    path = tmp_path / "changes.jsonl"
    world.pages["/still"] = "<title>still</title>"
    edit(world, "a</title>" + links("/still"), "b")
    follow(world, path)
    world.clock.advance(FOLLOWER_LASTS)
    edit(world, "c", "d")
    assert world.crawl.home.command("XLEN", "records") == 2
    assert follow(world, path) == ["still", "b", "d"]
    assert "gets only the last change" in caplog.text


def test_new_follower_gets_a_page_whose_record_was_renewed(world, tmp_path):
    path = tmp_path / "changes.jsonl"
    edit(world, "a")
    for select in ("head=h1", "head=h2"):
        world.crawl.configure({"select": select})
        edit(world, "a")
        assert follow(world, path) == ["a"]


def test_records_of_a_request_with_dont_filter_go_once_they_are_read(world, tmp_path):
    path = tmp_path / "changes.jsonl"
    edit(world, "a")
    follow(world, path)
    for n in range(3):
        world.pages["/next"] = f"<title>{n}</title>"
        world.crawl.add([Task(HOME + "next", key=str(n), replaces=True, remade=True, request={})])
        world.run_for(10)
    assert follow(world, path) == ["a", "0", "1", "2"]
    assert world.crawl.home.command("XLEN", "records") == 2


def indexed(world, path):
    """Return the paths that an index has, if it follows the changes as docs/corpus.md says."""
    follow(world, path)
    latest = {row["url"].rpartition("/")[2]: row for row in read_lines(path)}
    return {k for k, r in latest.items() if r["text"] and not (r["noindex"] or r["duplicate_of"])}


def test_index_gets_a_page_that_came_as_a_copy_before_its_old_address_went(world, tmp_path):
    path, text = tmp_path / "changes.jsonl", Extracted(text="Kilns", mark="A123", digest="ab")
    world.pages, world.has_etags = {"/": links("/old"), "/old": "Kilns"}, True
    world.extracted = {"/old": text, "/new": text}
    world.start(revisit="10s", text=True)
    assert indexed(world, path) == {"old"}
    world.pages |= {"/": links("/new"), "/new": "Kilns"}
    world.run_for(20)
    assert indexed(world, path) == {"old"}
    del world.pages["/old"]
    world.run_for(40)
    assert indexed(world, path) == {"new"}
    assert world.status().changes["changed"] == 2, "the front page, and the new address once"


def test_clock_in_the_text_leaves_copies_as_they_are(world, tmp_path):
    world.pages = {"/": links("/a", "/copy"), "/a": "Kilns", "/copy": "Kilns"}
    for digest in "aa", "bb", "cc":
        text = Extracted(text="Kilns", mark="A123", digest=digest)
        world.extracted = {"/a": text, "/copy": text}
        world.run_for(10) if world.frontier else world.start(revisit="10s", text=True)
    assert indexed(world, tmp_path / "changes.jsonl") == {"a"}
    assert "changed" not in world.status().changes


def test_index_hears_of_noindex(world, tmp_path):
    world.extracted["/"] = Extracted(text="Kilns", mark="A123")
    for tag, expected in ("", {""}), ("<meta name=robots content=noindex>", set()), ("", {""}):
        world.pages["/"] = tag + "Kilns"
        world.run_for(10) if world.frontier else world.start(revisit="10s", text=True)
        assert indexed(world, tmp_path / "changes.jsonl") == expected


def test_changes_before_a_lost_cursor_are_not_missed(world, tmp_path):
    """After a failover to a machine whose clock is behind."""
    path, home = tmp_path / "changes.jsonl", world.crawl.home
    edit(world, "a")
    follow(world, path)
    edit(world, "b")
    follow(world, path)
    edit(world, "c")
    entries = home.command("XRANGE", "records", "-", "+")
    home.command("DEL", "records")
    for n, (_, fields) in enumerate(entries, 1):
        home.command("XADD", "records", f"{n}-0", *fields)
    assert follow(world, path) == follow(world, path) == ["a", "b", "c"]


def test_export_has_each_page_once_while_pages_change(world):
    paths = [f"/{n}" for n in range(520)]
    world.pages = {"/": links(*paths)} | dict.fromkeys(paths, "One")
    world.start(trap_guard=False)
    export = read_records(world.crawl)
    first = next(export)
    world.pages |= dict.fromkeys(paths, "Two")
    world.run_for(10)
    assert len({first.url, *(each.url for each in export)}) == 521
    assert world.crawl.home.command("XLEN", "records") == 521


def test_run_and_follower_go_on_after_kills(cluster, site):
    def page(hit):
        tag = f'"{versions[hit.path]}"'
        if hit.headers.get("if-none-match") == tag:
            return Answer(status=304)
        return Answer(f"<main>Version {versions[hit.path]} of it</main>", headers={"ETag": tag})

    def lines():
        with_end = file.read_text().rpartition("\n")[0] if file.exists() else ""
        return len(with_end.splitlines())

    versions, file = {"/a": 0, "/b": 0}, cluster.folder / "changes.jsonl"
    site.pages = {"/": links("/a", "/b"), "/a": page, "/b": page}
    run = "run", site.url, "--revisit", "1s", "--text", "--markdown", "md", "--lease-time", 1
    export = "export", "--changes", "--follow", "-o", file
    crawler, follower = cluster.start_command(*run), cluster.start_command(*export)
    crawler.wait_to_say("crawler export --changes --follow")
    assert len(read_lines(cluster.folder / "pages.jsonl")) == 3
    wait_until(lambda: lines() == 3)
    follower.kill()
    for n in (1, 2):
        versions["/a"] = n
        wait_until(lambda n=n: cluster.status().changes.get("changed") == n)
    crawler.kill()
    del site.pages["/b"]
    crawler, follower = cluster.start_command(*run), cluster.start_command(*export)
    wait_until(lambda: lines() == 6)
    crawler.signal(signal.SIGTERM)
    crawler.wait()

    later = [(row["url"][-1], row["change"], row["text"]) for row in read_lines(file)[3:]]
    assert later == [
        ("a", "changed", "Version 1 of it"),
        ("a", "changed", "Version 2 of it"),
        ("b", "gone", None),
    ]
    assert any(hit.status == 304 for hit in site.hits)
    assert len(list((cluster.folder / "md").rglob("*.md"))) == 2
    texts = {row["url"]: row["text"] for row in read_lines(cluster.folder / "pages.jsonl")}
    assert texts[site.url + "a"] == "Version 2 of it"
    cluster.command("export", "--changes", "-o", "latest.jsonl")
    latest = read_lines(cluster.folder / "latest.jsonl")
    assert [row["change"] for row in latest] == ["new", "changed", "gone"]
