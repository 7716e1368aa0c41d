from scrapy import Request, Spider
from scrapy.downloadermiddlewares.robotstxt import RobotsTxtMiddleware as ScrapyRobotsTxt

from crawler_project.model.http import Reply
from crawler_project.model.lease import RobotsRules
from crawler_project.rules import robots, urls
from crawler_project.worker import slots
from crawler_project.worker.context import context_of, current_check
from crawler_project.worker.middlewares.base import WorkerMiddleware, http_url
from crawler_project.worker.replies import exception_for


class RobotsTxtMiddleware(WorkerMiddleware, ScrapyRobotsTxt):
    """Refuses what robots.txt forbids. The file is fetched once for all workers.

    Meta keys: `dont_obey_robotstxt`.
    """

    async def process_request(self, request: Request, spider: Spider | None = None) -> None:
        if request.meta.get("dont_obey_robotstxt") or not self.worker.rules.options.robots:
            return
        if (url := http_url(request)) is None:
            return
        context = context_of(request)
        if context and urls.same_origin(url, context.task.url):
            rules = context.lease.robots
        else:
            rules = await self._rules_for(url)
        if refusal := robots.refusal(rules, url):
            self.crawler.stats.inc_value("robotstxt/forbidden")
            raise exception_for(Reply(error=refusal))

    async def _rules_for(self, url: str) -> RobotsRules | None:
        if rules := self.worker.keeper.frontier.cache.robots_for(url):
            return rules
        if (check := current_check()) and urls.same_origin(url, check.task.url):
            return None  # a middleware's download, which that robots fetch or probe waits for
        # A lease comes only once the origin's robots.txt is fetched, and brings it along.
        context = await slots.acquire(self.worker, url)
        self.worker.end(context)
        if refusal := context.refusal():
            raise exception_for(Reply(error=refusal))
        return context.lease.robots
