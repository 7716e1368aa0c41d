"""Tasks that end without a request, because of what was learnt or set after they were queued."""

from crawler_project.model.outcome import Cut, Outcome
from crawler_project.model.task import Task
from crawler_project.processing import trap_guard, undecided
from crawler_project.rules import tasks, urls
from crawler_project.rules.crawl import Rules


def end_without_request(task: Task, role: str, rules: Rules, outcome: Outcome) -> bool:
    """Return whether the task needs no request now. If so, `outcome` is filled in."""
    if undecided.end_without_request(task, rules, outcome):
        return True
    if rules.filters_changed and (limit := _filter_that_cuts(task, role, rules)):
        outcome.step = Cut(limit)
        return True
    if rules.has_credentials and _is_unsafe_link(task, rules):
        outcome.step = Cut("unsafe")
        return True
    return trap_guard.end_without_request(task, rules, outcome)


def _is_unsafe_link(task: Task, rules: Rules) -> bool:
    """It may have been queued, or recorded in the last round, before there were credentials."""
    is_link = task.depth > 0 and not task.request
    return is_link and urls.is_http(task.url) and rules.is_unsafe(task.url)


def _filter_that_cuts(task: Task, role: str, rules: Rules) -> str:
    """Apply `--exclude` and `--include` to those tasks that they apply to when they are found."""
    if task.depth == 0 or tasks.is_spiders_own(task):
        return ""
    if rules.is_excluded(task.url):
        return "exclude"
    is_link = not (role or task.sitemap) and task.url in rules.scope
    return (
        "include" if is_link and rules.options.include and not rules.is_included(task.url) else ""
    )
