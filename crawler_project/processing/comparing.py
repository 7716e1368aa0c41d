"""Comparing a page with its last visit, for the record's `change`."""

import copy
from dataclasses import replace
from datetime import datetime

from crawler_project.extract.marks import has_tokens, is_quick, page_mark, quick_mark, text_mark
from crawler_project.extract.page import Page
from crawler_project.model.record import Record
from crawler_project.rules import rounds
from crawler_project.rules.changes import same_mark


def add_page_mark(record: Record, page: Page, is_tracked: bool) -> None:
    """This takes the page's tree apart, so it must come last."""
    if not record.page_mark:
        record.page_mark = page_mark(page, _time_of(record)) if is_tracked else quick_mark(page)


def _time_of(record: Record) -> datetime:
    return datetime.fromisoformat(record.fetched_at)


def _title_mark(record: Record) -> str:
    return text_mark(record.title or "", _time_of(record))


def _twin_of(page: Page) -> Page:
    """The spider gets `change` with the record, and its link extractor still needs the tree."""
    twin = copy.copy(page)
    twin.tree = page.new_tree()
    return twin


def change_of(
    before: Record | None, record: Record, page: Page | None, is_like_file: bool | None = None
) -> str:
    """`is_like_file` is what the page's Markdown file says of a record that has no marks."""
    good = before and rounds.last_good(before)
    if not (page and good and good.ok) or rounds.has_same_body(good, record):
        return rounds.change(before, record)
    if good.title != record.title and same_mark(_title_mark(good), _title_mark(record)):
        before = good = replace(good, title=record.title)  # it has a clock, or the like
    if rounds.compare_marks(good, record) is None and is_quick(good.page_mark):
        return rounds.change(before, replace(record, page_mark=quick_mark(_twin_of(page))))
    if rounds.compare_marks(good, record) is None:
        add_page_mark(record, _twin_of(page), is_tracked=True)
    if rounds.compare_marks(good, record) is None and is_like_file is None:
        is_like_file = rounds.may_differ_by_tokens(good, record) and has_tokens(page)
    return rounds.change(before, record, bool(is_like_file))
