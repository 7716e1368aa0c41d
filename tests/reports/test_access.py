import pytest

from crawler_project.errors import UsageError
from crawler_project.reports.access import Access


@pytest.mark.parametrize("address", ["127.0.0.1", "127.8.8.8", "::1"])
def test_loopback_needs_no_token(address):
    assert Access.for_address(address, None).check("localhost:8000", "") is None


@pytest.mark.parametrize("given", [None, ""])
@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.1", "2001:db8::1"])
def test_any_other_address_demands_a_new_token(address, given):
    access = Access.for_address(address, given)
    assert access.token != Access.for_address(address, given).token
    assert access.check("crawler.test", access.token) is None
    for wrong in ("", "é", access.token[:-1]):
        assert access.check("localhost", wrong)[0] == 401


@pytest.mark.parametrize(
    ("host", "allowed"),
    [
        ("127.0.0.1:8000", True),
        ("LOCALHOST", True),
        ("[::1]:9", True),
        ("", False),
        ("other.test:8000", False),
        ("127.0.0.1.other.test", False),
        ("localhost:80@other.test", False),
    ],
)
def test_loopback_accepts_only_a_loopback_host_header(host, allowed):
    assert (Access.for_address("127.0.0.1", None).check(host, "") is None) == allowed


def test_a_token_must_fit_in_a_header():
    with pytest.raises(UsageError, match="ASCII"):
        Access.for_address("127.0.0.1", "two wörds")
