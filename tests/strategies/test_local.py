import contextlib
from collections import Counter

import pytest

from crawler_project.frontier.records import read_records
from crawler_project.frontier.shard import Shard
from crawler_project.model.outcome import Done, Outcome
from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.reports.status import read_status
from crawler_project.strategies import local
from crawler_project.strategies.local import LocalFrontier

PAGES = [f"http://a.test/{n}" for n in range(60)]


@pytest.fixture(autouse=True)
def no_waiting(crawl, monkeypatch):
    monkeypatch.setattr(local, "_ASK_EVERY", 0)
    monkeypatch.setattr(local, "_ADOPT_EVERY", 0)
    crawl.configure({"strategy": "local", "robots": False})
    crawl.add([Task(PAGES[0])])


def step(worker):
    """The first page links to all the others."""
    worker.hurry()
    for lease in [each for batch in worker.exchange() for each in batch]:
        tasks = [Task(url, 1) for url in PAGES] if lease.task.url == PAGES[0] else []
        worker.end(lease, Outcome(Done(Record(lease.task.url), Counter(fetched=1)), tasks=tasks))


def test_queue_is_on_disk_and_status_names_it_when_stranded(crawl, tmp_path):
    worker = LocalFrontier(crawl, "w", 4, tmp_path)
    step(worker)
    list(worker.exchange(leasing=False))
    worker.close()
    status = read_status(crawl)
    assert (status.queued, status.state, crawl.home.command("ZCARD", "queue")) == (59, "idle", 0)
    assert "59 URLs are stranded" in status.notes[0]
    assert str(next(tmp_path.rglob("*.sqlite"))) in status.notes[0]


def test_idle_worker_is_handed_part_of_a_busy_ones_queue(crawl, tmp_path):
    busy, idle = (LocalFrontier(crawl, name, 2, tmp_path / name) for name in "ab")
    for worker in (busy, busy, idle, idle, busy, busy, idle):
        crawl.home.command("HDEL", "meta", "turn")
        step(worker)
    held = crawl.home.command("HMGET", "held", busy.describe()["disk"], idle.describe()["disk"])
    assert min(map(int, held)) > 15


class Killed(BaseException):
    pass


@pytest.mark.parametrize("script", ["claim", "offer", "give", "take"])
@pytest.mark.parametrize("redis_has_it", [True, False])
def test_kill_between_redis_and_disk_loses_and_doubles_nothing(
    crawl, tmp_path, monkeypatch, script, redis_has_it
):
    real = Shard.run_all

    def dying(shard, calls, *rest, **options):
        names = [name for name, _ in calls]
        if script not in names or (script == "take" and not shard.command("LLEN", "transit")):
            return real(shard, calls, *rest, **options)
        if sent := calls[: names.index(script) + redis_has_it]:
            list(real(shard, sent, *rest, **options))
        raise Killed

    def work():
        with contextlib.ExitStack() as stack:
            workers = [LocalFrontier(crawl, name, 2, tmp_path / name) for name in "ab"]
            for worker in workers:
                stack.callback(worker.close)
            while not crawl.finished(0):
                for worker in workers:
                    step(worker)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Shard, "run_all", dying)
        work()
    crawl.reclaim_all()
    work()
    assert sorted(record.url for record in read_records(crawl)) == sorted(PAGES)
