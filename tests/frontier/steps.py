"""What a worker does with a frontier, for tests that need no clock."""

from collections import Counter

from crawler_project.model.outcome import Done, Outcome
from crawler_project.model.record import Record
from crawler_project.model.task import Task


def lease(frontier):
    list(frontier.exchange(leasing=False))
    frontier.hurry()
    return [each for batch in frontier.exchange() for each in batch]


def commit(frontier, leased, *links):
    done = Done(Record(leased.task.url, attempts=1), Counter(fetched=1))
    frontier.end(leased, Outcome(done, tasks=[Task(url, 1, leased.task.url) for url in links]))


def drain(frontier):
    order = []
    while leases := lease(frontier):
        for each in leases:
            order.append(each.task.url)
            commit(frontier, each)
    return order
