"""Looking at a witness in the browser, to learn whether the session has ended."""

from crawler_project.model.browser import Storage
from crawler_project.model.http import FetchError, Reply
from crawler_project.processing.walls import look_of_rendered
from crawler_project.rules.cookies import Jars
from crawler_project.rules.walls import Look
from crawler_project.worker.own_tab import OwnNetwork, browser_pool
from crawler_project.worker.page_network import resource_of
from crawler_project.worker.worker import Worker


async def look_at(
    worker: Worker, url: str, reply: Reply, jars: Jars, storage: Storage
) -> Look | None:
    """Return how a page looks in the browser, or None if that fails."""
    network, document = OwnNetwork(worker, url, jars, storage), resource_of(reply)
    assert document
    try:
        rendered = await browser_pool(worker).render(url, document, network, worker.rules.options)
    except FetchError:
        return None
    return look_of_rendered(url, rendered, network.was_refused, worker.rules.options.login)
