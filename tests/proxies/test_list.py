"""The values of `--proxy`."""

import pytest

from crawler_project.errors import UsageError
from crawler_project.options import OPTIONS
from crawler_project.rules.proxies import pool_of

OPTION = OPTIONS["proxy"]
TWO = ("http://ann:p%40ss@one.test:3128", "http://10.0.0.2:80")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("HTTPS://One.test:443/", ("https://one.test:443",)),
        ("[::1]:80", ("http://[::1]:80",)),
        ("ann:12,a/#@one.test:80", ("http://ann:12%2Ca%2F%23@one.test:80",)),
        ("one.test:80:ann:5%20", ("http://ann:5%2520@one.test:80",)),
        ("ann:p@ss@one.test:3128 10.0.0.2:80", TWO),
        ("ann:p@ss@one.test:3128,10.0.0.2:80", TWO),
        (",".join(TWO), TWO),
        (["one.test:3128:ann:p@ss", *TWO], TWO),
        ("", ()),
    ],
)
def test_proxies_are_stored_in_one_form(value, expected):
    assert OPTION.clean(value) == OPTION.clean(expected) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "# für März\r\n\r\n ann:p@ss@one.test:3128  # fast\r\n10.0.0.2:80",
        'My proxies\n"one.test:3128:ann:p@ss",\n"10.0.0.2:80"\n',
        "host;port;user;password\none.test;3128;ann;p@ss\n10.0.0.2;80;;\n",
        "n,proxy,country\n1,http://ann:p@ss@one.test:3128,DE\n2, 10.0.0.2:80 ,FR\n",
        '"one.test","3128","ann","p@ss"\r10.0.0.2\t80\r',
    ],
)
def test_files_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "list").write_bytes(text.encode(encoding))
    assert OPTION.clean(f"@{tmp_path}/list") == TWO


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("one.test:80\n\nann:s3cret@two.test\n", "line 3 of"),
        ("one.test,80,ann,s3cret,checked\n", "line 1 of"),
        ("one.test:80:s3cret\n", "line 1 of"),
        ("one.test:80\ns3cret\n", "line 2 of"),
        ("socks5://ann:s3cret@one.test:1080", "SOCKS is not supported"),
        ("ann:s3cret@one.test:99999", "must look like"),
        ("# none\n", "found no proxy"),
        (None, "No such file"),
    ],
)
def test_a_bad_file_is_named_without_its_password(tmp_path, content, message):
    if content:
        (tmp_path / "list").write_text(content)
    with pytest.raises(UsageError, match=message) as raised:
        OPTION.clean(f"@{tmp_path}/list")
    assert "s3cret" not in str(raised.value).replace(str(tmp_path), "")


def test_logins_at_one_address_are_proxies_of_their_own():
    urls = OPTION.clean("key1@gate.test:80 key2@gate.test:80")
    ids, names, _ = zip(*pool_of(urls), strict=True)
    assert (len(set(ids)), names) == (2, ("gate.test:80", "gate.test:80 #2"))
    assert "key" not in OPTION.show(urls)
