import pytest
from selenium.webdriver.common.by import By

from crawler_project.model.record import Record
from crawler_project.model.status import CrawlWarning, Status
from crawler_project.reports.audit import audit
from crawler_project.reports.report import render_report

MARKUP = "\"><img src=x onerror='document.title=1'>$name"
GONE = "https://a.test/gone"
STATUS = Status("site", "finished", 1302, fetched=1300, failed=2, failed_by={"timeout": 2})


def page(number, **fields):
    return Record(f"https://a.test/{number}", status=200, content_type="text/html", **fields)


def report(records, status=STATUS):
    return render_report(audit(lambda: records), status)


@pytest.fixture
def show(browser, tmp_path):
    def show(html):
        (tmp_path / "report.html").write_text(html, encoding="utf-8")
        browser.get((tmp_path / "report.html").as_uri())
        return lambda css: browser.find_elements(By.CSS_SELECTOR, css)

    return show


def test_every_page_with_a_broken_link_can_be_seen(show):
    pages = [page(number, links=[GONE]) for number in range(40)]
    find = show(report([*pages, Record(GONE, pages[0].url, 1, 404)]))
    find("#broken-links summary")[0].click()
    link, reason, found_on = (cell.text for cell in find("#broken-links td"))
    assert (link, reason) == (GONE, "404 Not Found")
    assert set(found_on.splitlines()) == {page.url for page in pages} | {"35 more"}
    assert not find(".note")


def test_the_account_and_charts_show_the_counts(show):
    find = show(report([page(1), page(2), Record(GONE, None, 1, 404)]))
    assert "Fetched 1,300\nFailed 2 timeout 2" in find("#account")[0].text
    good, missing = (bar.rect["width"] for bar in find("#by-status rect"))
    assert good == pytest.approx(2 * missing, abs=1)
    assert [row.text.split() for row in find("#by-depth tr")] == [["0", "2"], ["1", "1"]]


def test_crawled_text_stays_text_and_nothing_is_loaded(show, browser):
    records = [page(number, title=f"{MARKUP}\u202e\ud800") for number in range(2)]
    records.append(Record(GONE + MARKUP, f"javascript:{MARKUP}", error=MARKUP))
    find = show(report(records, Status(MARKUP, MARKUP, cut={MARKUP: 1})))
    assert find("#duplicate-titles td")[0].text == rf"{MARKUP}\u202e\ud800"
    assert find("#broken-links td")[1].text == MARKUP
    assert not find("img, script, [href^=javascript]")
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []


def test_warnings_come_first_and_stay_text(show):
    error = CrawlWarning("callback-error", "Fix it.", 1200, [f"{GONE}: KeyError", "b\u202e"])
    warnings = [error, CrawlWarning(MARKUP, MARKUP, 1, [MARKUP])]
    find = show(report([page(1)], Status("site", "finished", warnings=warnings)))
    assert find("main > *")[0].text.splitlines() == [
        "Warnings",
        *("callback-error", "count: 1,200", "Fix it.", f"{GONE}: KeyError", r"b\u202e"),
        *(MARKUP, "count: 1", MARKUP, MARKUP),
    ]
    assert not find("img, #warnings a")


def test_a_crawl_without_warnings_has_no_warning_box(show):
    assert not show(report([page(1)]))("#warnings")


def test_it_follows_the_readers_colour_scheme(show, browser):
    [body] = show(report([]))("body")
    backgrounds = set()
    for scheme in ("dark", "light"):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        backgrounds.add(body.value_of_css_property("background-color"))
    assert len(backgrounds) == 2


def test_a_crawl_without_a_link_graph_says_what_is_unknown():
    assert "only the first referring page" in report([page(1)])


def test_a_deep_crawl_gets_few_bars():
    html = report([page(depth, depth=depth) for depth in range(1000)])
    assert html.count("<rect") == 1 + 12
    assert "<th>0-83</th>" in html
