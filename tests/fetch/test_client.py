import asyncio
import contextvars
import gc
import weakref

import pytest
import uvloop

from crawler_project.fetch.budget import Budget
from crawler_project.fetch.client import Client, Listener
from crawler_project.model.http import Fetch

lease = contextvars.ContextVar("lease")


def fetch(site, **more):
    site.pages["/"] = "x"
    return Fetch(site.url, [], 30, 100, allowed_networks=frozenset({"loopback"}), **more)


def test_an_idle_connection_keeps_nothing_of_its_first_request(site):
    async def get(client):
        lease.set(listener := Listener())
        assert (await client.get(fetch(site), listener)).payload == b"x"
        return weakref.ref(listener)

    async def run():
        client = Client(Budget())
        await client.get(fetch(site), Listener())
        references = await asyncio.gather(get(client), get(client))
        await asyncio.sleep(0)
        gc.collect()
        alive = [reference() for reference in references]
        await client.close()
        return alive

    assert uvloop.run(run()) == [None, None]


@pytest.mark.parametrize(("memory", "kept"), [(2**20, 6), (100_000, 3)])
def test_idle_connections_keep_to_their_share(make_site, memory, kept):
    async def run():
        client = Client(Budget())
        for _ in range(6):
            await client.get(fetch(make_site(), memory=memory), Listener())
        idle = len(client._session(None).connector._conns)
        await client.close()
        return idle

    assert asyncio.run(run()) == kept
