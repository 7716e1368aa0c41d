"""Comparing a page with its last visit, for the record's `change`."""

import copy
from dataclasses import replace
from datetime import datetime

from crawler_project.extract.marks import has_tokens, page_mark, text_mark
from crawler_project.extract.page import Page
from crawler_project.model.record import Record
from crawler_project.rules import rounds
from crawler_project.rules.changes import same_mark


def add_page_mark(record: Record, page: Page) -> None:
    """This takes the page's tree apart, so it must come last."""
    record.page_mark = record.page_mark or page_mark(
        page, datetime.fromisoformat(record.fetched_at)
    )


def _title_mark(record: Record) -> str:
    return text_mark(record.title or "", datetime.fromisoformat(record.fetched_at))


def change_of(
    before: Record | None, record: Record, page: Page | None, is_like_file: bool | None = None
) -> str:
    """`is_like_file` is what the page's Markdown file says of a record that has no marks."""
    good = before and rounds.last_good(before)
    if not (page and good and good.ok) or rounds.has_same_body(good, record):
        return rounds.change(before, record)
    if good.title != record.title and same_mark(_title_mark(good), _title_mark(record)):
        before = good = replace(good, title=record.title)  # it has a clock, or the like
    if rounds.compare_marks(good, record) is None:
        # The spider gets `change` with the record, and its link extractor still needs the tree.
        twin = copy.copy(page)
        twin.tree = page.new_tree()
        add_page_mark(record, twin)
    if rounds.compare_marks(good, record) is None and is_like_file is None:
        is_like_file = rounds.may_differ_by_tokens(good, record) and has_tokens(page)
    return rounds.change(before, record, bool(is_like_file))
