"""The guard is tested with a stub resolver, and with `connect` refusing all but the test's site."""

import asyncio
import socket

import pytest

from crawler_project import WebCrawler
from crawler_project.fetch.budget import Budget
from crawler_project.fetch.client import Client, Listener
from crawler_project.model.http import Fetch
from tests.support.site import links
from tests.support.waiting import wait_until


@pytest.fixture
def dns(monkeypatch):
    names = {}

    def getaddrinfo(host, port, *_, **__):
        if host not in names:
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (ip, port)) for ip in names[host]]

    def connect(self, address, real=socket.socket.connect):
        assert address[0] == "127.0.0.1", f"tried to connect to {address}"
        return real(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    monkeypatch.setattr(socket.socket, "connect", connect)
    monkeypatch.setenv("no_proxy", "*")
    return names


def get(url, *networks):
    async def download():
        client = Client(Budget())
        try:
            fetch = Fetch(url, [], 5, 1000, allowed_networks=frozenset(networks))
            return await client.get(fetch, Listener())
        finally:
            await client.close()

    return asyncio.run(download())


@pytest.mark.parametrize("addresses", [["127.0.0.1"], ["10.1.2.3", "169.254.1.1"]])
def test_name_with_only_private_addresses_is_not_connected_to(dns, site, addresses):
    dns["inner.test"] = addresses
    assert get(f"http://inner.test:{site.port}/").error.code == "blocked-address"
    assert site.log == []


def test_address_in_the_url_is_judged_too(dns, site):
    dns["127.0.0.1"] = ["127.0.0.1"]
    assert (get(site.url).error.code, site.log) == ("blocked-address", [])


def test_allowing_one_network_allows_no_other(dns, site):
    dns["inner.test"] = ["10.1.2.3", "127.0.0.1"]
    assert get(f"http://inner.test:{site.port}/", "loopback").status == 404


def test_unknown_name(dns):
    assert get("http://unknown.test/").error.code == "dns"


@pytest.mark.parametrize("robots", [True, False])
def test_seed_on_a_private_network_opens_its_own_domain_and_no_other(dns, site, robots):
    dns |= dict.fromkeys(("intranet.test", "wiki.intranet.test", "elsewhere.test"), ("127.0.0.1",))
    seed, wiki, elsewhere = (f"http://{name}:{site.port}/" for name in dns)
    site.pages["/"] = links(wiki, elsewhere)
    crawler = WebCrawler(2, same_domain_only=False, robots=robots)
    assert crawler.crawl(seed) == {seed, wiki}
    assert crawler.errors[elsewhere].startswith("blocked-address")


@pytest.mark.parametrize("robots", [True, False])
@pytest.mark.parametrize("command", [["retry-failed"], ["run", "--again", "--workers", 0]], ids=str)
def test_public_seed_does_not_become_private_later(
    cluster, site, dns, monkeypatch, robots, command
):
    def crawl():
        crawler = WebCrawler(2, redis_url=cluster.url, robots=robots, retries=0, give_up_after=0)
        crawler.crawl(seed)
        return crawler.errors[seed]

    def refuse(self, address, guarded=socket.socket.connect):
        if address[0] != "127.0.0.1":
            raise ConnectionRefusedError
        return guarded(self, address)

    monkeypatch.setattr(socket.socket, "connect", refuse)
    seed = f"http://shop.test:{site.grow_tree(1).port}/"
    dns.update({"shop.test": ["93.184.216.34"], "127.0.0.1": ["127.0.0.1"]})
    assert crawl().startswith("connection")
    dns["shop.test"] = ["127.0.0.1"]
    cluster.start_command(*command)
    wait_until(lambda: cluster.status().state == "idle", "the seed to be queued again")
    assert crawl().startswith("blocked-address")
    assert site.log == []
