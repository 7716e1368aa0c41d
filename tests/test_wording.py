"""Counts in messages."""

from crawler_project.wording import counted


def test_only_a_count_of_one_is_singular():
    assert [counted(count, "failed URLs") for count in range(3)] == [
        "0 failed URLs",
        "1 failed URL",
        "2 failed URLs",
    ]
