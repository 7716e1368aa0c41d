"""One embedded Redis for a state folder: who starts it, restarts it and stops it."""

import contextlib
import shutil
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from crawler_project.errors import CrawlError
from crawler_project.store import embedded
from crawler_project.store.server import Server
from tests.support.cluster import read_lines
from tests.support.torn_log import last_log, tear_log
from tests.support.waiting import wait_until


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


def call(url, *command):
    with contextlib.closing(Server(url)) as server:
        return server.call("", *command)


def process_of(url):
    info = dict(line.partition(":")[::2] for line in call(url, "INFO").decode().splitlines())
    return psutil.Process(int(info["process_id"]))


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def kill(process):
    process.kill()
    wait_until(lambda: is_gone(process), "the process to end")


def test_commands_that_start_at_once_share_one_redis_until_the_last_ends(state):
    with contextlib.ExitStack() as stack:
        users = [stack.enter_context(contextlib.ExitStack()) for _ in range(6)]
        with ThreadPoolExecutor(len(users)) as pool:
            (url,) = set(pool.map(lambda user: user.enter_context(embedded.on_disk(state)), users))
        process = process_of(url)
        for count, user in enumerate(users, 1):
            assert (call(url, "INCR", "n"), process_of(url)) == (count, process)
            user.close()
    assert embedded.running_in(state) is None
    wait_until(lambda: is_gone(process), "Redis to end")


def test_commands_that_come_and_go_lose_no_write(state):
    said = []

    def count(_):
        with embedded.on_disk(state, said.append) as url:
            return call(url, "INCR", "n")

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(count, range(15))) == list(range(1, 16))
    assert not any("stopped" in line for line in said)


def test_a_copy_of_a_folder_in_use_gets_its_own_redis(state, tmp_path):
    with embedded.on_disk(state) as url:
        call(url, "SET", "n", 1)
        with embedded.on_disk(shutil.copytree(state, tmp_path / "copy")) as other:
            assert call(other, "INCR", "n") == 2
        assert call(url, "GET", "n") == b"1"


def test_deleting_the_lock_starts_no_second_redis(state):
    with embedded.on_disk(state) as url:
        process = process_of(url)
        (state / "redis.lock").unlink()
        with embedded.on_disk(state) as other:
            assert process_of(other) == process


def test_redis_is_stopped_even_if_its_launcher_was_killed(state):
    with embedded.on_disk(state) as url:
        process = process_of(url)
        kill(process.parent())
        with embedded.on_disk(state) as other:
            assert process_of(other) == process
    wait_until(lambda: is_gone(process), "Redis to end")


def test_dead_redis_is_repaired_and_restarted_a_limited_number_of_times(state, monkeypatch):
    monkeypatch.setattr(embedded, "MOST_RESTARTS", 2)
    said = []
    with embedded.on_disk(state, said.append) as url:
        for count in (1, 2):
            assert call(url, "INCR", "n") == count
            with last_log(state).open("ab") as log:
                log.write(bytes(100))
            kill(process_of(url))
        kill(process_of(url))
        with pytest.raises(CrawlError, match="stopped again after 2 restarts"):
            call(url, "PING")
    assert ["Starting it again" in line for line in said] == [True, False] * 2
    assert ["cut 100 bytes" in line for line in said] == [False, True] * 2


def test_second_run_is_refused_and_other_commands_join(alone, site):
    site.grow_tree(40).delay = 0.01
    alone.command("seed", site.url, "--state", "s")
    alone.command("pause", "--state", "s")
    follower = alone.start_command("export", "--follow", "--state", "s", "-o", "all.jsonl")
    wait_until(lambda: embedded.running_in(alone.folder / "s"), "the export to start Redis")
    runs = [alone.start_command("run", "--state", "s") for _ in range(2)]
    (refused,) = wait_until(lambda: [run for run in runs if not run.is_running], "a refusal")
    (line,) = refused.output.splitlines()
    assert "Another `crawler run` is using the state folder s" in line
    alone.command("resume", "--state", "s")
    assert (sorted(run.wait() for run in runs), follower.wait()) == ([0, 1], 0)
    assert sorted(row["url"] for row in read_lines(alone.folder / "all.jsonl")) == site.urls
    assert site.repeats() == 0


def test_follower_keeps_redis_when_the_run_that_started_it_is_killed(alone, site):
    site.grow_tree(60).delay = 0.05
    run = alone.start_command("run", site.url, "--state", "s", "--delay", 1)
    site.wait_for_requests(1)
    follower = alone.start_command("export", "--follow", "--state", "s", "-o", "all.jsonl")
    wait_until((alone.folder / "all.jsonl").exists, "the export to begin")
    run.kill()
    assert sorted(alone.run("--state", "s", "--delay", 0)) == site.urls
    assert follower.wait() == 0
    assert sorted(row["url"] for row in read_lines(alone.folder / "all.jsonl")) == site.urls
    assert list((alone.folder / "tmp").iterdir()) == []


def redis_of(run):
    children = psutil.Process(run.pid).children(recursive=True)
    return next(child for child in children if child.name().endswith("-server"))


def test_run_with_temporary_state_outlives_its_redis(alone, site):
    site.grow_tree(150).delay = 0.02
    run = alone.start_command("run", site.url)
    site.wait_for_requests(20)
    kill(redis_of(run))
    assert run.wait() == 0, run.output
    assert run.output.count("The embedded Redis stopped. Starting it again.") == 1
    assert sorted(row["url"] for row in read_lines(alone.folder / "pages.jsonl")) == site.urls
    assert list((alone.folder / "tmp").iterdir()) == []


def test_run_ends_if_its_redis_cannot_be_restarted(alone, site, state):
    run = alone.start_command("run", site.grow_tree(100).url, "--state", state, "--delay", 0.2)
    site.wait_for_requests(3)
    with last_log(state).open("r+b") as log:
        log.seek(30)
        log.write(bytes(50))
    kill(redis_of(run))
    assert run.wait() == 1
    assert "is damaged after byte" in run.output
    assert "Traceback" not in run.output
    (line,) = alone.command("status", "--state", state, exits=1).output.splitlines()
    assert "truncate -s" in line


@pytest.mark.parametrize("zeros", [False, True])
def test_torn_log_loses_and_doubles_no_page(alone, site, state, zeros):
    alone.run(site.grow_tree(60).url, "--state", state)
    whole = last_log(state).read_bytes()
    tear_log(state, len(whole) - whole.index(b"XADD", len(whole) // 2) - 10, zeros)
    assert sorted(alone.run("--state", state)) == site.urls
    assert alone.last.stderr.count("Repaired Redis's log") == 1
    assert sorted(alone.run("--state", state)) == site.urls
    assert "Repaired" not in alone.last.stderr
