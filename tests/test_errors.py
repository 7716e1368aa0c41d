"""How text from elsewhere is shown in a message."""

import pytest

from crawler_project.errors import printable


@pytest.mark.parametrize(
    "url",
    [
        "http://127.0.0.1:8080/issue?@template=item&@note=copy",
        "https://social.example:8443/@plum",
        "http://localhost:3000/node_modules/@scope/name",
        "http://[::1]:8080/@plum",
        "see site.example:81/logo@2x.png",
    ],
)
def test_at_sign_after_a_port_is_not_the_end_of_a_password(url):
    assert printable(url) == url


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("http://plum:12/34@proxy.example:3128", "http://plum:***@proxy.example:3128"),
        ("http://ann.lee:1234@site.example:81/", "http://ann.lee:***@site.example:81/"),
        ("http://ann.lee:12a/34@site.example/", "http://ann.lee:***@site.example/"),
        ("redis://:12/34@127.0.0.1:6379", "redis://:***@127.0.0.1:6379"),
    ],
)
def test_password_that_looks_like_a_port_is_hidden(url, shown):
    assert printable(url) == shown
