"""The trap guard in a worker: it judges a link before its request, and observes the response."""

from dataclasses import replace

from crawler_project.extract.page import Page
from crawler_project.model.http import Reply
from crawler_project.model.outcome import Outcome, Replaced
from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.model.traps import Hold, Observation
from crawler_project.processing.observation import observe
from crawler_project.rules import retry, tasks, traps, urls
from crawler_project.rules.crawl import Rules
from crawler_project.rules.url_patterns import Link


def _link_of(task: Task) -> Link:
    """A redirect's target counts for the link that began the chain."""
    return Link.between(task.referrer or task.url, task.chain[0] if task.chain else task.url)


def _is_link(task: Task, rules: Rules) -> bool:
    """False for seeds, sitemaps, assets, a spider's own requests, and pages of earlier rounds."""
    if not (rules.options.trap_guard and task.referrer and task.depth):
        return False
    is_other = task.sitemap or task.role or task.before or task.remade or tasks.is_spiders_own(task)
    return not is_other and task.url in rules.scope


def end_without_request(task: Task, rules: Rules, outcome: Outcome) -> bool:
    """Fill in the outcome of a link that is held back, or must wait for better ones."""
    if not (rules.trap_cache.has_suspects and _is_link(task, rules)):
        return False
    host = urls.host_of(task.url)
    scores = rules.trap_cache.scores(host)
    # What a seed links to or a sitemap lists is always fetched.
    is_exempt = task.depth < 2 or task.chain or task.attempts or task.guard == "passed"
    if not scores or is_exempt or rules.is_included(task.url):
        return False
    verdict = traps.judge(_link_of(task), scores, traps.hash_of(host))
    if isinstance(verdict, Hold):
        outcome.step = replace(verdict, version=rules.version)
    elif verdict == "later" and not task.guard:
        later = replace(task, guard="later", priority=traps.LATER)
        later.id = task.id or ("" if task.request is None else tasks.id_of(task))
        later.key = tasks.recent_key(f"later {tasks.id_of(task)}")
        outcome.step, outcome.tasks = Replaced(), [later]
    else:
        return False
    outcome.wants_scores = True
    return True


def observation_of(
    task: Task, rules: Rules, record: Record, reply: Reply, page: Page | None, found: list[Task]
) -> Observation | None:
    """Return what the response shows, unless it is not looked at. `found` are its new links."""
    if record.download_error or record.status in retry.TRANSIENT_STATUSES:
        return None
    host = urls.host_of(task.chain[0] if task.chain else task.url) if _is_link(task, rules) else ""
    if not host or host != urls.host_of(task.url):
        return None
    target = record.redirect_to
    if target and target in rules.scope and urls.host_of(target) != host:
        return None  # what the target shows is scored on its own host only
    has_queries = "?" in task.url or any("?" in each.url for each in found)
    has_subpages = any(each.url.startswith(task.url) for each in found)
    if not (rules.trap_cache.wants_to_observe(host, has_queries) or has_subpages):
        return None
    layout = replace(rules.trap_cache.layout(host))
    seen = observe(_link_of(task), record, reply, page, layout, traps.hash_of(host))
    rules.trap_cache.note_layout(host, layout)
    if seen and not has_subpages:
        seen.own_mark = 0
    if seen and urls.host_of(task.referrer or task.url) != host:
        seen.credits = []
    return seen
