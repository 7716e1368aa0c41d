from base64 import b64decode

import pytest

from crawler_project.errors import CrawlError
from crawler_project.rules.proxies import Proxies


def proxy_for(url, **environment):
    proxy = Proxies(environment).for_url(url)
    return proxy and proxy.url


@pytest.mark.parametrize(
    ("environment", "http", "https"),
    [
        ({}, None, None),
        ({"https_proxy": "p:3128"}, None, "http://p:3128"),
        ({"http_proxy": "HTTP://P:80/"}, "http://p:80", None),
        ({"http_proxy": "p", "https_proxy": "https://q"}, "http://p:1080", "https://q:443"),
        ({"all_proxy": "[::1]:8"}, "http://[::1]:8", "http://[::1]:8"),
        ({"ALL_PROXY": "p:1", "HTTPS_PROXY": "q:2"}, "http://p:1", "http://q:2"),
        ({"https_proxy": "p:1", "HTTPS_PROXY": "q:2"}, None, "http://p:1"),
        ({"https_proxy": "", "all_proxy": "p:1"}, "http://p:1", "http://p:1"),
        ({"HTTP_PROXY": "p:1"}, "http://p:1", None),
        ({"HTTP_PROXY": "p:1", "REQUEST_METHOD": "GET"}, None, None),
        ({"all_proxy": "p:1", "NO_PROXY": "a.test"}, None, None),
        ({"all_proxy": "p:1", "NO_PROXY": "*", "no_proxy": "b"}, "http://p:1", "http://p:1"),
    ],
)
def test_each_scheme_gets_its_proxy(environment, http, https):
    assert proxy_for("http://a.test/", **environment) == http
    assert proxy_for("https://a.test/", **environment) == https


@pytest.mark.parametrize(
    ("no_proxy", "url", "is_direct"),
    [
        ("*", "http://a.test/", True),
        ("b.test,*", "http://a.test/", False),
        ("b.test, A.Test", "http://www.a.test:81/", True),
        ("b.test a.test", "http://me:pw@a.test/", True),
        (".a.test", "http://a.test/", True),
        ("a.test.", "http://a.test/", True),
        ("a.test", "http://a.test./", True),
        ("a.test", "http://sofa.test/", False),
        ("bücher.test", "http://xn--bcher-kva.test/", True),
        ("a.test:81", "http://www.a.test:81/", True),
        ("a.test:81", "http://a.test/", False),
        ("a.test:443", "https://a.test/", True),
        ("a.test:443", "http://a.test/", False),
        ("192.0.2.1:81", "http://192.0.2.1:81/", True),
        ("192.0.2.0/24", "http://192.0.2.7/", True),
        ("192.0.2.0/30", "http://192.0.2.7/", False),
        ("2.7", "http://192.0.2.7/", False),
        ("127.0.0.1", "http://localhost/", False),
        ("0:0::1", "http://[::1]:81/", True),
        ("[::1]:81", "http://[::1]:81/", True),
        ("[::1]:81", "http://[::1]/", False),
        ("192.0.2.0/24,2001:db8::/32", "http://[2001:db8::5]/", True),
        (".,:,/,[", "http://a.test/", False),
    ],
)
def test_no_proxy_exempts_hosts(no_proxy, url, is_direct):
    assert (proxy_for(url, all_proxy="p:1", no_proxy=no_proxy) is None) == is_direct


@pytest.mark.parametrize(
    ("userinfo", "sent"), [("me", b"me:"), ("me:a%40%FF", b"me:a@\xff"), ("me:a@/#", b"me:a@/#")]
)
def test_a_password_is_sent_as_its_bytes_and_is_not_in_the_url(userinfo, sent):
    proxy = Proxies({"http_proxy": f"{userinfo}@p:1"}).for_url("http://a.test/")
    assert proxy.url == "http://p:1"
    assert b64decode(proxy.authorization().removeprefix("Basic ")) == sent


@pytest.mark.parametrize("value", ["socks5h://me:secret@p:1", "me:secret@p:x", "me:secret", "/a"])
def test_an_unusable_proxy_is_named_by_its_variable(value):
    with pytest.raises(CrawlError, match="all_proxy") as raised:
        Proxies({"all_proxy": value}).for_url("http://a.test/").check()
    assert "secret" not in str(raised.value)
