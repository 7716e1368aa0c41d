import json
import sqlite3
from contextlib import closing

import pytest
from lxml import etree

from crawler_project.outputs import tables
from crawler_project.outputs.formats import write_items
from tests.outputs.test_formats import ONE_OF_EACH, READERS, read_csv, read_parquet


def stored(*items):
    return (json.dumps(item).encode() for item in items)


def read_sqlite(path):
    with closing(sqlite3.connect(path)) as database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute("SELECT * FROM items")]


def read_xml(path):
    return list(etree.parse(path).getroot())


ITEM_READERS = READERS | {".sqlite": read_sqlite, ".csv": read_csv, ".xml": read_xml}


@pytest.mark.parametrize("suffix", [".jsonl", ".jsonl.gz", ".json"])
def test_json_keeps_items_as_they_are_but_stays_valid(tmp_path, suffix):
    path, item = tmp_path / f"items{suffix}", {"a": [1, {"b": "東京\u2028"}], "c": None}
    assert write_items(path, stored(item, {"n": float("nan"), "s": "\ud800"})) == 2
    assert READERS[suffix](path) == [item, {"n": None, "s": "\ufffd"}]


@pytest.mark.parametrize("items", [[], [{}, {}]])
@pytest.mark.parametrize("suffix", ONE_OF_EACH)
def test_no_items_or_no_fields_make_a_readable_file(tmp_path, suffix, items):
    path = tmp_path / f"items{suffix}"
    assert write_items(path, stored(*items)) == len(ITEM_READERS[suffix](path)) == len(items)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".sqlite"])
def test_table_has_every_key_in_the_order_first_seen(tmp_path, suffix):
    path = tmp_path / f"items{suffix}"
    write_items(path, stored({"z": "1"}, {'a "\0"': {"é": [1]}, "z": "2"}, {"": "3"}))
    rows = ITEM_READERS[suffix](path)
    assert list(rows[0]) == ["z", 'a "\ufffd"', ""]
    assert [[cell or None for cell in row.values()] for row in rows] == [
        ["1", None, None],
        ["2", '{"é": [1]}', None],
        [None, None, "3"],
    ]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, None, -(2**63)], [1, None, -(2**63)]),
        ([1, 2.5], [1.0, 2.5]),
        ([True, False], [True, False]),
        ([True, 1], ["true", "1"]),
        ([1, "007"], ["1", "007"]),
        ([2**63], [str(2**63)]),
        ([2**53 + 1, 0.5], [str(2**53 + 1), "0.5"]),
    ],
)
def test_column_has_a_type_only_if_that_loses_nothing(tmp_path, values, expected):
    for name in ("items.parquet", "items.db"):
        write_items(tmp_path / name, stored(*({"v": value} for value in values)))
    assert repr([row["v"] for row in read_parquet(tmp_path / "items.parquet")]) == repr(expected)
    assert [row["v"] for row in read_sqlite(tmp_path / "items.db")] == expected


def test_keys_that_differ_only_in_case_each_get_a_column_in_sqlite(tmp_path):
    write_items(tmp_path / "items.db", stored({"name": 1, "Name": 2, "NAME": 3, "name_2": 4}))
    assert read_sqlite(tmp_path / "items.db") == [
        {"name": 1, "Name_3": 2, "NAME_4": 3, "name_2": 4}
    ]


def test_formulas_are_guarded_in_header_and_cells_but_numbers_are_not(tmp_path):
    write_items(tmp_path / "items.csv", stored({"=key": "=1+1"}, {"=key": -5}, {"=key": True}))
    assert [row["'=key"] for row in read_csv(tmp_path / "items.csv")] == ["'=1+1", "-5", "true"]


def test_large_items_make_smaller_row_groups(tmp_path, monkeypatch):
    import pyarrow.parquet as pq

    monkeypatch.setattr(tables, "ROW_GROUP_TEXT", 20)
    write_items(tmp_path / "items.parquet", stored(*[{"text": "x" * 10}] * 5))
    assert pq.read_metadata(tmp_path / "items.parquet").num_row_groups == 3


def test_xml_is_well_formed_whatever_the_keys_and_values(tmp_path):
    write_items(tmp_path / "items.xml", stored({"a": ["<&\r\x01", 2], '1 "\n': {"ok": True}}))
    (item,) = read_xml(tmp_path / "items.xml")
    assert [value.text for value in item.findall("a/value")] == ["<&\r\ufffd", "2"]
    assert (item.find("field").get("name"), item.findtext("field/ok")) == ('1 "\n', "true")
