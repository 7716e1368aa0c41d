"""Crawls in a real Redis, made without a worker process."""

from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.frontier import Frontier
from crawler_project.model.task import Task
from tests.frontier.steps import drain


def make(server, name, pages=0, fetch=False):
    crawl = Crawl(server, name)
    crawl.open()
    crawl.configure({"robots": False})
    crawl.add(Task(f"http://host{n}.test/") for n in range(pages))
    if fetch:
        drain(Frontier(crawl, "w", 8))
        crawl.reclaim_all()
    return crawl
