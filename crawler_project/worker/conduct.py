"""The two kinds of spider: `site`, which goes by the crawl's rules, and one with its own."""

import secrets
from abc import ABC, abstractmethod
from dataclasses import replace

from scrapy import Request, Spider
from scrapy.http import Response
from twisted.python.failure import Failure

from crawler_project.model.http import FetchError, Reply
from crawler_project.model.outcome import Retry
from crawler_project.model.task import Task
from crawler_project.processing.page import PageContext
from crawler_project.rules import urls
from crawler_project.worker.dupefilter import DupeFilter
from crawler_project.worker.engine import Result
from crawler_project.worker.job import Job
from crawler_project.worker.replies import reply_of
from crawler_project.worker.requests import pack_request, unpack_request
from crawler_project.worker.values import Unpackable


class Conduct(ABC):
    # Whether requests get the crawl's headers and cookies, and its download handler.
    by_the_rules: bool

    def __init__(self, spider: Spider, dupefilter: DupeFilter) -> None:
        self.spider = spider
        self.dupefilter = dupefilter

    def task_for(self, request: Request, parent: Task | None, salt: str | None = None) -> Task:
        """Raise Unpackable. A `salt` makes an unfiltered request safe to add twice."""
        packed = pack_request(request, self.spider)
        task = Task(
            urls.resolve(request.url) or request.url, priority=request.priority, request=packed
        )
        if task.url != request.url:
            packed["url"] = request.url
        if parent:
            task.depth, task.referrer = parent.depth + 1, urls.resolve(parent.url)
        task.key = self._key(request, task)
        if request.dont_filter:
            task.key = f"{salt or secrets.token_hex(12)} {task.key}"
        task.replaces = request.dont_filter or request.method != "GET" or bool(request.body)
        return task

    @abstractmethod
    def _key(self, request: Request, task: Task) -> str | None:
        """Return what makes the request a duplicate of another."""

    def request_for(self, task: Task) -> Request:
        return unpack_request(task.url, task.request or {}, self.spider)

    @abstractmethod
    def judge(self, job: Job, visit: PageContext, request: Request, result: Result) -> bool:
        """Settle the visit's outcome. Return whether the result goes on to the spider."""

    def _same_task(self, visit: PageContext, request: Request) -> Task:
        """Return the visit's task, to be tried again as a middleware has rewritten it."""
        return replace(visit.task, request=self.task_for(request, None).request)


def _outcome_of(result: Response | Failure) -> Response | BaseException:
    return result if isinstance(result, Response) else result.value or RuntimeError()


class ByTheRules(Conduct):
    by_the_rules = True

    def task_for(self, request: Request, parent: Task | None, salt: str | None = None) -> Task:
        if urls.resolve(request.url) is None:
            raise Unpackable("only http and https are fetched")
        task = super().task_for(request, parent, salt)
        task.replaces = task.key is not None
        return task

    def _key(self, request: Request, task: Task) -> str | None:
        # A link to the same page must not keep a callback of the user's from running.
        callback = (task.request or {}).get("callback", "parse")
        is_plain_get = request.method == "GET" and not request.body
        if is_plain_get and callback == "parse" and not request.dont_filter:
            return None
        return f"{request.method} {urls.identity(task.url)} {request.body.hex()} {callback}"

    def request_for(self, task: Task) -> Request:
        if task.request is None:
            request = Request(task.url, meta={"verbatim_url": True, "depth": task.depth})
        else:
            request = super().request_for(task)
            request.meta.setdefault("depth", task.depth)
        request.errback = request.errback or getattr(self.spider, "parse_failure", None)
        return request

    def judge(self, job: Job, visit: PageContext, request: Request, result: Result) -> bool:
        if not isinstance(result, Request):
            # A middleware may have put something else in place of what the handler gave.
            outcome = _outcome_of(result)
            if job.reply and (outcome is job.response or isinstance(outcome, FetchError)):
                return visit.receive(job.reply)
            return visit.receive(reply_of(outcome))
        if result.url == request.url or job.reply is None:
            # Asked again, or rewritten before it was sent: this is still the same task.
            visit.outcome.step = Retry(self._same_task(visit, result), 0)
            return False
        visit.conclude(job.reply)
        return True


class OwnWay(Conduct):
    """Scope, redirects, cookies and what to retry are up to the spider and its middlewares."""

    by_the_rules = False

    def _key(self, request: Request, task: Task) -> str:
        return str(self.dupefilter.request_fingerprint(request))

    def judge(self, job: Job, visit: PageContext, request: Request, result: Result) -> bool:
        tries = request.meta.get("retry_times", 0)
        retrying = isinstance(result, Request) and result.meta.get("retry_times", 0) > tries
        if job.reply and urls.resolve(visit.task.url):
            most = request.meta.get("max_retry_times", self.spider.settings.getint("RETRY_TIMES"))
            visit.judge_host(job.reply, last_retry=retrying and tries + 1 == most)
        if not isinstance(result, Request):
            visit.conclude(reply_of(_outcome_of(result)))
        elif retrying and result.url == request.url:
            visit.try_again(self._same_task(visit, result))
            return False
        elif job.reply is None and result.url == request.url and result.dont_filter:
            visit.outcome.step = Retry(self._same_task(visit, result), 0)
            return False
        else:
            visit.conclude(job.reply or Reply())
        return True
