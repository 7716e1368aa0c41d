"""What counts as a change."""

from dataclasses import replace

import pytest

from crawler_project.model.record import Record
from crawler_project.rules import rounds
from crawler_project.rules.changes import make_mark

URL = "http://a.test/"
A, B, OTHER_RULES = make_mark("a", [b"a"]), make_mark("a", [b"b"]), make_mark("b", [b"a"])
PAGE = Record(URL, status=200, sha256="1", title="T", page_mark=A)
PRICE = {"data": {"price": "12 EUR"}, "selectors": [1]}


@pytest.mark.parametrize(
    ("before", "now", "change"),
    [
        ({}, {}, "same"),
        ({}, {"page_mark": B}, "changed"),
        ({}, {"page_mark": B, "sha256": "1"}, "same"),
        ({}, {"page_mark": OTHER_RULES}, "changed"),
        ({}, {"title": "U"}, "changed"),
        ({}, {"text_mark": B}, "same"),
        ({"text_mark": A}, {"text_mark": A, "page_mark": B}, "same"),
        ({"text_mark": A}, {"text_mark": B}, "changed"),
        ({"text_mark": OTHER_RULES}, {"text_mark": B}, "same"),
        ({}, PRICE, "same"),
        (PRICE, {}, "same"),
        (PRICE, PRICE | {"data": {"price": "13 EUR"}}, "changed"),
        (PRICE, {"data": {"price": "Jug"}, "selectors": [2]}, "same"),
        ({"data": {"price": "12EUR"}}, PRICE, "same"),
        ({"data": {"price": "13EUR"}}, PRICE, "changed"),
        ({}, {"status": 410}, "gone"),
        ({}, {"status": 503}, "changed"),
        ({"status": 404}, {}, "new"),
    ],
)
def test_change_of_a_page_whose_body_differs(before, now, change):
    assert rounds.change(replace(PAGE, **before), replace(PAGE, **{"sha256": "2"} | now)) == change


def test_a_page_is_compared_with_its_last_good_visit_after_an_outage():
    last = replace(PAGE, with_text=True, text="Kilns", text_digest="1", markdown="a.md")
    for failure in ({"status": 503}, {"error": "timeout: no answer"}):
        before, last = last, Record(URL, with_text=True, **failure)
        rounds.carry_through_outage(before, last)
    assert (last.text, last.markdown, last.text_digest, last.ok) == ("Kilns", "a.md", None, False)
    assert rounds.change(last, replace(PAGE, sha256="2")) == "same"
    assert rounds.change(last, replace(PAGE, sha256="2", page_mark=B)) == "changed"
    rounds.carry_through_outage(last, gone := Record(URL, status=404, with_text=True))
    assert (rounds.change(last, gone), gone.text, rounds.change(gone, PAGE)) == (
        "gone",
        None,
        "new",
    )
