"""`--text`, the Markdown folder and `change`, in real crawls."""

import csv
import itertools
import json
import random
import sqlite3
from contextlib import closing
from dataclasses import replace

import pyarrow.parquet

from crawler_project import WebCrawler
from crawler_project.frontier import codec, records, rounds
from crawler_project.model.record import FIELDS, TEXT_FIELDS, Record
from crawler_project.model.task import Task
from crawler_project.outputs.formats import write_records
from crawler_project.outputs.markdown import path_for
from tests.support.documents import IMAGE, line, pdf, prose
from tests.support.site import Answer, links, redirect

PDF = {"Content-Type": "application/pdf"}


def front_matter(path):
    lines = path.read_text().split("---\n")[1].splitlines()
    return {name: json.loads(value) for name, value in (each.split(": ", 1) for each in lines)}


def test_records_and_files_have_text_and_metadata(crawl_site, site, tmp_path):
    large = pdf(line("Large") + " " * 100_000, info="/Title(Glazes)")
    site.pages = {
        "/draft": "<meta name=robots content=noindex><link rel=canonical href=/>" + prose("cups"),
        "/download": Answer(large, headers={"Content-Type": "application/octet-stream"}),
        "/scan.pdf": Answer(pdf(IMAGE), headers=PDF),
        "/log.txt": Answer("Firing log", headers={"Content-Type": "text/plain"}),
        "/jug.png": Answer(b"PNG", headers={"Content-Type": "image/png"}),
        "/missing": Answer(prose("nothing"), 404),
    }
    site.pages["/"] = (
        "<html lang=de><title>Öfen</title><meta name=description content=Über>"
        f"<link rel=canonical href=/#top><nav>{links(*site.pages)}</nav><main>{prose('jugs')}"
    )
    found = crawl_site(site.url, text=True, markdown=tmp_path / "md", audit=True)
    rows = {url.removeprefix(site.origin): row for url, row in found.items()}
    assert all(set(row) - {"markdown"} == {*FIELDS, *TEXT_FIELDS} for row in rows.values())
    home, draft = rows["/"], rows["/draft"]
    assert "A kiln for jugs" in home["text"]
    assert (home["language"], home["description"], home["noindex"]) == ("de", "Über", False)
    assert (home["canonical"], draft["canonical"], draft["noindex"]) == (site.url, site.url, True)
    assert (rows["/download"]["text"], rows["/download"]["title"]) == ("Large", "Glazes")
    assert rows["/scan.pdf"]["text_error"].startswith("scanned:")
    with_text = {path: row for path, row in rows.items() if row["text"]}
    assert set(with_text) == {"/", "/draft", "/download", "/log.txt"}
    files = {tmp_path / "md" / row["markdown"]: row for row in with_text.values()}
    assert set(files) == set((tmp_path / "md").rglob("*.md"))
    for path, row in files.items():
        assert front_matter(path).items() <= row.items()
        assert path.read_text().endswith(f"---\n\n{row['text']}\n")


def test_tables_have_the_whole_text(tmp_path):
    text = '- a "b",\n' * 10_000
    record = Record("http://a.test/", with_text=True, text=text, markdown="a.md")
    for name in ("a.csv", "a.parquet", "a.db"):
        write_records(tmp_path / name, [record], text=True, markdown=True)
    assert pyarrow.parquet.read_table(tmp_path / "a.parquet").to_pylist() == [record.as_dict()]
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        assert database.execute("SELECT text, noindex FROM records").fetchall() == [(text, 0)]
    with (tmp_path / "a.csv").open(newline="") as file:
        assert [row["text"] for row in csv.DictReader(file)] == ["'" + text]


def test_text_is_compressed_in_records_and_in_tasks():
    record = Record("http://a.test/", with_text=True, text="Öfen und Krüge. " * 100)
    context, packed = codec.pack_task(Task(record.url, before=record))
    assert codec.unpack_task("a.test", context, packed).before == record
    assert max(len(packed), len(codec.pack_record(record))) < 400


def test_large_records_are_read_fewer_at_a_time(cluster):
    text = random.Random(1).randbytes(60_000).hex()
    with cluster.crawl() as crawl:
        for n in range(70):
            packed = codec.pack_record(Record(f"http://a.test/{n}", text=text))
            crawl.home.command("XADD", "records", "*", "r", packed)
        assert len(records.read_page(crawl.home, "0-0")) < 40
        assert len({record.url for record in records.read_records(crawl)}) == 70


class Shop:
    """Each answer has another token. Only the paths in `tagged` have an ETag."""

    def __init__(self, site, cluster, paths, tagged=()):
        self.site, self.cluster, self.folder = site, cluster, cluster.folder / "md"
        self.texts = {path: prose(path) + "<p>It costs 12 EUR." for path in ("/", *paths)}
        self._links, self._tagged, self._count = links(*paths), tagged, itertools.count()
        site.override = self._answer

    def _answer(self, hit):
        if not isinstance(text := self.texts.get(hit.path), str):
            return text
        if hit.path in self._tagged and "if-none-match" in hit.headers:
            return Answer(status=304)
        token = f"<input type=hidden name=csrf value={next(self._count)}>"
        extras = "<noscript>Off</noscript><select><option>A</select><textarea>B</textarea>"
        extras += "<div><template shadowrootmode=open><p>Was this helpful?</template></div>"
        body = f"<title>Shop</title><nav>{self._links}</nav><main>{text}{extras}{token}</main>"
        return Answer(body, headers={"ETag": '"1"'} if hit.path in self._tagged else {})

    def crawl(self, **options):
        """Do the next round with threads. Return the records by path."""
        with self.cluster.crawl() as crawl:
            if list(records.read_records(crawl)):
                crawl.configure(options)
                assert rounds.begin_round(crawl)
        WebCrawler(2, redis_url=self.cluster.url, retries=0, **options).crawl(self.site.url)
        return {each.url.removeprefix(self.site.origin): each for each in self.cluster.records()}

    def file(self, path):
        return self.folder / path_for(self.site.origin + path)

    def times(self):
        return {path: path.stat().st_mtime_ns for path in self.folder.rglob("*.md")}


def changes(found):
    return {path: record.change for path, record in found.items() if record.change != "same"}


def test_the_folder_mirrors_the_site(cluster, site):
    paths = ["/edited", "/gone", "/moved", "/down", "/tagged", "/lost", "/notes", "/scan"]
    shop = Shop(site, cluster, paths, tagged=["/tagged", "/lost"])
    shop.texts["/scan"] = Answer(pdf(IMAGE), headers=PDF)
    first = shop.crawl(text=True, markdown=str(shop.folder))
    shop.file("/lost").unlink()
    shop.file("/notes").write_text("Mine")
    times, down = shop.times(), shop.texts["/down"]
    shop.texts["/edited"] = shop.texts["/edited"].replace("12", "13")
    shop.texts |= {"/gone": None, "/notes": None, "/moved": redirect("/", 301)}
    shop.texts["/down"] = Answer(status=500)

    rows = cluster.run("--again", "--redis", cluster.url)
    second = {url.removeprefix(site.origin): row for url, row in rows.items()}
    assert {path: row["change"] for path, row in second.items() if row["change"] != "same"} == {
        **dict.fromkeys(["/edited", "/moved", "/down"], "changed"),
        **dict.fromkeys(["/gone", "/notes"], "gone"),
    }
    assert "Warning no-text (1)" in cluster.last.output
    assert (second["/tagged"]["status"], second["/lost"]["status"]) == (304, 200)
    for path in ("/tagged", "/down", "/lost"):
        assert second[path]["text"] == first[path].text
        assert shop.folder / second[path]["markdown"] == shop.file(path)
    untouched = {shop.file(path) for path in ("/", "/down", "/tagged", "/notes")}
    assert {path for path, _ in shop.times().items() & times.items()} == untouched
    assert set(shop.times()) - untouched == {shop.file("/edited"), shop.file("/lost")}
    assert "13 EUR" in shop.file("/edited").read_text()

    shop.texts["/down"], times = down, shop.times()
    assert (changes(shop.crawl()), shop.times()) == ({}, times)


def test_tokens_and_new_options_are_no_changes(cluster, site):
    shop = Shop(site, cluster, ["/a?page=1", "/b?page=2", "/edited"])
    assert all(set(record.as_dict()) == set(FIELDS) for record in shop.crawl().values())
    shop.texts["/edited"] = shop.texts["/edited"].replace("12", "13")
    found = shop.crawl(text=True, select=["first=p"])
    assert changes(found) == {"/edited": "changed"}
    assert all(record.text for record in found.values())


def test_a_crawl_of_the_last_release_shows_only_real_changes(cluster, site, monkeypatch):
    shop = Shop(site, cluster, ["/digit", "/longer", "/gone", "/tagged"], tagged=["/tagged"])
    for record in shop.crawl(markdown=str(shop.folder)).values():
        file = shop.folder / record.markdown
        text = file.read_text().partition("\n---\n")[2]
        file.write_text(f'---\nurl: "{record.url}"\ntitle: "Shop"\n---\n{text}')
    added = dict.fromkeys(["page_mark", "text_mark", "markdown", "markdown_digest"])
    unpack, times = codec.unpack_record, shop.times()
    shop.texts["/digit"] = shop.texts["/digit"].replace("12", "13")
    shop.texts["/longer"] += "<p>It is sold out until spring."
    del shop.texts["/gone"]
    with monkeypatch.context() as patch, cluster.crawl() as crawl:
        patch.setattr(codec, "unpack_record", lambda data: replace(unpack(data), **added))
        assert rounds.begin_round(crawl)
    found = shop.crawl()
    assert changes(found) == {"/digit": "changed", "/longer": "changed", "/gone": "gone"}
    untouched = {path for path, _ in shop.times().items() & times.items()}
    assert untouched == {shop.folder / found[path].markdown for path in ("/", "/tagged")}
    assert (len(shop.times()), found["/tagged"].status) == (4, 304)
