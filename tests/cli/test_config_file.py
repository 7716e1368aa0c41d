import re

import click
import pytest

from crawler_project.cli import crawler
from crawler_project.cli.seed import seeds_in
from crawler_project.errors import UsageError
from tests.support.cluster import ROOT

EXAMPLE = re.search(r"```toml\n(.*?)```", (ROOT / "docs/reference.md").read_text(), re.DOTALL)[1]


@pytest.fixture
def parse(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("REDIS_URL", raising=False)

    def parse_one(text, *flags, command="run", encoding="utf-8"):
        (tmp_path / "crawl.toml").write_bytes(text.encode(encoding))
        arguments, parent = [*flags, "--config", "crawl.toml"], click.Context(crawler)
        return crawler.commands[command].make_context(command, arguments, parent).params

    return parse_one


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_example_means_the_same_as_its_flags(parse, tmp_path, encoding):
    (tmp_path / "more-seeds.csv").touch()
    flags = "https://example.com --seeds more-seeds.csv --state shop --max-pages 1000 --no-robots"
    expected = parse("", *flags.split(), "--exclude", r"\?sort=", "--select", "price=.price")
    assert parse(EXAMPLE.replace("\n", "\r\n"), encoding=encoding) == expected


@pytest.mark.parametrize("value", ["auto", 0, 4])
def test_workers_are_a_number_or_auto(parse, value):
    assert parse(f"workers = {value!r}")["workers"] == value


def test_flag_outranks_the_file(parse):
    given = parse(EXAMPLE, "other.test", "--max-pages", "5", "--robots", "--exclude", "x")
    names = "urls", "max_pages", "robots", "exclude"
    assert [given[name] for name in names] == [("other.test",), "5", True, ("x",)]


@pytest.mark.parametrize(
    ("flags", "hosts"), [((), "ab"), (("c.test",), "c"), (("--seeds", "d.txt"), "d")]
)
def test_seeds_on_the_command_line_replace_all_of_the_files(parse, tmp_path, flags, hosts):
    for name in "bd":
        (tmp_path / f"{name}.txt").write_text(f"{name}.test")
    (tmp_path / "crawl.toml").write_text('seeds = ["a.test", "b.txt"]')
    arguments, parent = [*flags, "--config", "crawl.toml"], click.Context(crawler)
    with crawler.commands["seed"].make_context("seed", arguments, parent) as context:
        seeds = seeds_in(context.params["urls"], context.params["files"])
    assert seeds.first_urls() == [f"https://{host}.test/" for host in hosts]


def test_missing_seed_file_is_not_taken_for_a_host(parse):
    given = parse('seeds = ["missing.csv", "a.test/list.csv"]')
    assert (given["files"], given["urls"]) == (("missing.csv",), ("a.test/list.csv",))


def test_one_file_serves_every_command(parse):
    text = EXAMPLE + 'output = "pages.csv"'
    assert str(parse(text, command="status")["state"]) == "shop"
    assert str(parse(text, command="export")["output"]) == "pages.csv"
    assert parse(text, command="report")["output"] is None


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("max-page = 3", "line 2: max-page is no key. Did you mean max-pages?"),
        ("CRAWL_MAX_PAGES = 3", "Did you mean max-pages?"),
        ("no-robots = true", "Write robots = false."),
        ("url = 'a.test'", "Did you mean seeds?"),
        ("max_pages = 'many'", "line 2: max_pages must be a whole number"),
        ("max-pages = [1]", "takes one value"),
        ("user-agent = true", "takes text or a number"),
        ("workers = -1", "line 2: workers is wrong"),
        ("workers = 'many'", "line 2: workers is wrong: 'many' is neither auto nor a number"),
        ("exclude = ['(']", "is not a regular expression"),
        ("[crawl]", "line 2: crawl is a table"),
        ("scope = host", "at line 2"),
        ("per-host = 1\nper_host = 2", "line 3: per_host sets per-host a second time"),
        ("x = " + "[" * 5000, "is not TOML"),
        ("#" * 2**22, "over 4 MB"),
    ],
    ids=lambda text: text[:20],
)
def test_mistake_is_named(parse, line, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        parse(f"delay = 0.5\n{line}\n")


def test_mistake_shows_no_secret(parse):
    for line in ("header = 'secret'", "login-field = 'secret'", "proxy = 'ftp://u:secret@h'"):
        with pytest.raises(UsageError) as raised:
            parse(line)
        assert "secret" not in str(raised.value)
