"""`--cookies`: reading a browser's file, and keeping each cookie to its site."""

import json

import pytest

from crawler_project.errors import UsageError
from crawler_project.frontier.cookies import SharedJars
from crawler_project.frontier.session import SharedSession
from crawler_project.rules.cookies import Cookie
from crawler_project.seeds.cookie_file import SiteState, read_cookie_file
from tests.logins.members import Members
from tests.worker.projects import warnings

NETSCAPE = (
    "# Netscape HTTP Cookie File\n\n"
    "#HttpOnly_.a.test\tTRUE\t/\tTRUE\t2000\tsid\tplum pie\n"
    "www.a.test\tFALSE\t/app\tFALSE\t0\tempty\t\n"
    "c.test\tFALSE\t/\tFALSE\t0\todd\ta;b\n"
    "b.test\tFALSE\t/\tFALSE\t999\told\tx\n"
)
STATE = {
    "cookies": [
        {
            "name": "sid",
            "value": "plum pie",
            "domain": ".a.test",
            "secure": True,
            "httpOnly": True,
            "expires": 1999.5,
        },
        {"name": "empty", "value": "", "domain": "www.a.test", "path": "/app", "expires": -1},
    ],
    "origins": [{"origin": "https://a.test", "localStorage": [{"name": "token", "value": "t"}]}],
}
COOKIES = [
    Cookie(".a.test", "/", "sid", "plum pie", True, 2000, http_only=True),
    Cookie("www.a.test", "/app", "empty", "", False, 0),
]


def read(tmp_path, data):
    (tmp_path / "cookies").write_bytes(data)
    return read_cookie_file(str(tmp_path / "cookies"), 1000)


@pytest.mark.parametrize(
    "data",
    [
        NETSCAPE.encode(),
        NETSCAPE.replace("\n", "\r\n").encode("utf-16"),
        NETSCAPE.partition("\n")[2].encode("utf-8-sig"),
        NETSCAPE.expandtabs().encode(),
        json.dumps(STATE["cookies"], indent=2).encode(),
    ],
    ids=["plain", "Windows", "no header", "spaces", "list"],
)
def test_file_as_people_save_it(tmp_path, data):
    assert read(tmp_path, data) == {"a.test": SiteState(COOKIES)}


def test_storage_state_keeps_local_storage(tmp_path):
    storage = {"https://a.test": {"token": "t"}}
    assert read(tmp_path, json.dumps(STATE).encode()) == {"a.test": SiteState(COOKIES, storage)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no cookie"),
        ("# x\nsid=s3cret", "Line 2 of"),
        ("a.test\tFALSE\t/\tFALSE\t5\tsid\ts3cret", "have expired"),
        ('{"cookies": [{"name": "s3cret"}]}', "'domain' is missing"),
        ('{"cookies": ["s3cret"', "is broken in line 1"),
        ('["s3cret"]', r"no usable cookie: 1 entry \(cookie 1\)"),
        ('{"sid": "s3cret"}', "no list of cookies"),
        ("PK\x03\x04s3cret", "not a text file. --cookies takes"),
    ],
)
def test_bad_file_is_explained_and_not_quoted(tmp_path, text, message):
    with pytest.raises(UsageError, match=message) as raised:
        read(tmp_path, text.encode())
    assert "s3cret" not in str(raised.value)


def test_what_is_left_out_is_counted(tmp_path, caplog):
    more = "b.test\tFALSE\t/\tFALSE\t5\tolder\tx\n\tFALSE\t/\tFALSE\t0\tlocal\tx\n"
    assert read(tmp_path, (NETSCAPE + more).encode()) == {"a.test": SiteState(COOKIES)}
    assert [message.partition(": leaving out ")[2] for message in caplog.messages] == [
        "1 entry (line 5): a semicolon or a control character cannot be sent.",
        "1 entry (line 8): the domain is missing.",
        "2 entries (b.test): expired.",
    ]


@pytest.mark.parametrize(
    ("given", "value", "expires"),
    [
        ({"expires": "2030-01-01T00:00:00.000Z"}, "x", 1893456000),
        ({"expires": "Tue, 01 Jan 2030 00:00:00 GMT"}, "x", 1893456000),
        ({"expiry": 1893456000000}, "x", 1893456000),
        ({"expires": "Session"}, "x", 0),
        ({"value": None}, "", 0),
        ({"value": 7}, "7", 0),
    ],
)
def test_json_as_other_programs_write_it(tmp_path, given, value, expires):
    entry = {"domain": "a.test", "name": "sid", "value": "x"} | given
    cookies = read(tmp_path, json.dumps([entry]).encode())["a.test"].cookies
    assert cookies == [Cookie("a.test", "/", "sid", value, False, expires)]


@pytest.mark.parametrize("odd", [{"expires": "s3cret"}, {"domain": None}, {"value": "s3cret;"}])
def test_odd_json_entry_is_named_and_the_others_are_read(tmp_path, caplog, odd):
    entries = [*STATE["cookies"], STATE["cookies"][0] | odd]
    assert read(tmp_path, json.dumps(entries).encode()) == {"a.test": SiteState(COOKIES)}
    assert "1 entry (cookie 3)" in caplog.text
    assert "s3cret" not in caplog.text


def save(cluster, sid):
    lines = [f"127.0.0.{n}\tFALSE\t/\tFALSE\t0\tsid\t{sid}\n" for n in (1, 2)]
    (cluster.folder / "cookies.txt").write_text("".join(lines))
    return "--cookies", "cookies.txt"


def test_pages_behind_an_ended_session_come_back_with_fresh_cookies(cluster, site):
    members = Members(site, 20, lifetime=8)
    cluster.run(site.url, *save(cluster, members.open_session()))
    assert list(cluster.status().failed_by) == ["login"]
    assert "login-wall" in warnings(cluster)
    members.lifetime = 100
    with cluster.crawl() as crawl:
        assert crawl.retry_failed()
    members.check(cluster.run(*save(cluster, members.open_session())))
    assert warnings(cluster) == {}
    with cluster.crawl() as crawl:
        assert not SharedSession(crawl.home).keep_only(["127.0.0.2"]), "another site's is stored"


def test_late_answer_to_the_old_session_does_not_overwrite_the_new(crawl):
    def sid(value):
        return [Cookie("a.test", "/", "sid", value, False, 0)]

    jars = SharedJars(crawl.home)
    jars.store("a.test", sid("visitor"), session=0)
    SharedSession(crawl.home).begin(0, {"a.test": SiteState(sid("member"))}, 0)
    SharedSession(crawl.home).begin(0, {"a.test": SiteState(sid("too late"))}, 0)
    jars.sync()
    jars.store("a.test", sid("visitor"), session=0)
    assert (jars.session, jars.get("a.test").cookies) == (1, sid("member"))


def test_same_file_does_not_replace_a_cookie_that_the_site_has_renewed(crawl):
    session, jars = SharedSession(crawl.home), SharedJars(crawl.home)
    renewed = Cookie(".a.test", "/", "sid", "renewed", True, 0)
    for _ in range(2):
        session.give({"a.test": SiteState(COOKIES[:1])})
        session.take("a.test")
        jars.sync()
        before = jars.get("a.test").cookies
        jars.store("a.test", [renewed])
        jars.sync()
    assert before == [renewed]
