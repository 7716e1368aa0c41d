"""One crawl under one seed's mishaps.

The seed settles what happens, to whom and after how many requests. The exact
instruction that a process is caught at is left to the machine.
"""

import contextlib
import random
import re
import signal
import time
from collections import Counter

from crawler_project.store import aof
from tests.chaos import project
from tests.chaos.verdict import Verdict
from tests.support.big_site import HANGING, url_of
from tests.support.cluster import Cluster, read_lines
from tests.support.proxy import Proxy
from tests.support.redis_server import RedisServer, free_port
from tests.support.torn_log import tear_log
from tests.support.waiting import wait_until

HOSTS, WORKERS, CONCURRENCY = 40, 3, 32
LEASE_TIME = 3
TIMEOUT = 2
ROUNDS = 2
# The most that a torn log loses, and fewer bytes than a page's commit takes in it.
TORN_BYTES, BYTES_PER_PAGE = 50_000, 200

_NO_REDIS_AT_THE_START = r"Cannot reach Redis at \S+ \(.*\)\.( Start it.*)?\n"


class Trial:
    def __init__(self, seed, pages, strategy, folder):
        self._dice = random.Random(seed)
        self._strategy = strategy
        self._folder = folder
        self._port = port = free_port()
        self._hosts = [f"127.0.0.{n + 1}:{port}" for n in range(HOSTS)]
        self._pages = [url_of(page, self._hosts) for page in range(pages)]
        # What puts an end to a mishap, and when.
        self._remedies = []
        self._happened = Counter()
        self._excused = 0

    def run(self):
        began, faults = time.monotonic(), []
        with contextlib.ExitStack() as stack:
            self._set_up(stack)
            try:
                self._wreak_havoc()
                self._let_it_finish()
                self._retry_what_the_pipeline_failed()
                self._cluster.command("export", "--items", "items.jsonl")
            except AssertionError as error:
                faults.append(str(error))
        logs = [
            process.log
            for process in self._cluster.processes
            if process.output.count("Traceback") > process.output.count("project.PlannedError\n")
        ]
        faults += [f"{log.name} has a traceback" for log in logs]
        return Verdict(
            self._pages,
            self._site.output.split()[1:],
            read_lines(self._folder / "pages.jsonl"),
            read_lines(self._folder / "items.jsonl"),
            self._excused,
            self._happened,
            faults,
            time.monotonic() - began,
        )

    def _set_up(self, stack):
        self._redis = RedisServer(self._folder / "redis")
        stack.callback(self._redis.kill)
        self._links = [
            stack.enter_context(contextlib.closing(Proxy(self._redis.port))) for _ in range(WORKERS)
        ]
        self._uplinks = [
            stack.enter_context(contextlib.closing(Proxy(self._port))) for _ in range(WORKERS)
        ]
        cluster = stack.enter_context(contextlib.closing(Cluster(self._redis.url, self._folder)))
        self._cluster = cluster
        self._site = cluster.start("tests.support.big_site", len(self._pages), 0.005, *self._hosts)
        self._site.wait_to_say("ready")
        cluster.environment["SCRAPY_SETTINGS_MODULE"] = project.__name__
        cluster.configure(
            scope="any", strategy=self._strategy, lease_time=LEASE_TIME, timeout=TIMEOUT
        )
        self._helpers = [self._start_helper(n) for n in range(1 + (self._strategy == "master"))]
        self._workers = [self._start_worker(index) for index in range(WORKERS)]
        self._wait_for_newcomers()
        cluster.push(self._pages[0])

    def _start_worker(self, index):
        url = self._links[index].url + "?socket_timeout=2"
        self._cluster.environment["http_proxy"] = f"http://127.0.0.1:{self._uplinks[index].port}"
        return self._cluster.start_worker(REDIS_URL=url, CONCURRENT_REQUESTS=CONCURRENCY)

    def _start_helper(self, index):
        command = ["produce"] if index else ["export", "--follow", "--drain", "-o", "pages.jsonl"]
        return self._cluster.start_command(*command)

    def _wreak_havoc(self):
        mishaps = ROUNDS * [
            self._kill_worker,
            self._freeze_worker,
            self._kill_helper,
            self._restart_redis,
            self._fill_redis,
            self._cut_link,
            self._partition,
            self._sicken_worker,
            self._cut_uplink,
            self._hang_hosts,
            self._break_pipeline,
        ]
        if (
            self._strategy != "local"
        ):  # there, a Redis that loses writes is documented to lose pages
            mishaps += ROUNDS * [self._tear_log]
        self._dice.shuffle(mishaps)
        moments = sorted(self._dice.sample(range(len(self._pages) * 85 // 100), len(mishaps)))
        log_per_page = sum(len(url) + 1 for url in self._pages) / len(self._pages)
        for mishap, requests in zip(mishaps, moments, strict=True):
            size = requests * log_per_page
            self._wait(lambda size=size: self._site.log.stat().st_size >= size, "more requests")
            if self._site.log.stat().st_size >= len(self._pages) * log_per_page:
                return  # it would come too late to count
            self._happened[mishap.__name__[1:]] += 1
            mishap(self._dice.randrange(WORKERS), self._dice.uniform(0.1, 1.5) * LEASE_TIME)

    def _let_it_finish(self):
        self._wait(lambda: not self._remedies, "the last mishap to end")
        self._wait(lambda: self._helpers[0].popen.poll() is not None, "the export to end")
        for helper in self._helpers:  # a producer that came after the end waits for more
            assert not helper.popen.poll(), f"{helper.log.name} ends in failure"
        for worker in self._workers:
            self._wait(
                lambda w=worker: not w.is_running or "already finished" in w.output, "a worker"
            )
            assert not worker.popen.returncode, f"{worker.log.name} ends in failure"

    def _retry_what_the_pipeline_failed(self):
        failed_by = self._cluster.status().failed_by
        assert set(failed_by) <= {"callback"}, f"pages failed: {failed_by}"
        if failed_by:
            self._excused += failed_by["callback"]
            for process in (*self._workers, *self._helpers):
                process.signal(signal.SIGTERM)
                process.wait()
            self._cluster.command("retry-failed")
            self._helpers = [self._start_helper(n) for n in range(len(self._helpers))]
            self._workers = [self._start_worker(0)]
            self._let_it_finish()

    def _wait(self, condition, what):
        def check():
            for entry in [each for each in self._remedies if each[0] <= time.monotonic()]:
                self._remedies.remove(entry)
                entry[1]()
            self._revive_helpers()
            return condition()

        wait_until(check, what)

    def _after(self, seconds, remedy):
        self._remedies.append((time.monotonic() + seconds, remedy))

    def _wait_for_newcomers(self):
        """A worker that cannot reach Redis at its start is meant to exit."""
        for worker in self._workers:
            worker.wait_to_say("joined the crawl")

    def _revive_helpers(self):
        """Start those again that found no Redis at their start, as a supervisor would."""
        for index, helper in enumerate(self._helpers):
            if helper.popen.poll() == 1 and re.fullmatch(_NO_REDIS_AT_THE_START, helper.output):
                self._helpers[index] = self._start_helper(index)

    def _kill_worker(self, index, seconds):
        self._excused += CONCURRENCY
        self._workers[index].kill()
        self._links[index].heal()
        self._workers[index] = self._start_worker(index)

    def _freeze_worker(self, index, seconds):
        self._excused += CONCURRENCY
        worker = self._workers[index]
        worker.wait_to_say("joined the crawl")
        worker.signal(signal.SIGSTOP)
        self._after(seconds, lambda: worker.signal(signal.SIGCONT))

    def _kill_helper(self, index, seconds):
        index %= len(self._helpers)
        self._helpers[index].kill()
        self._helpers[index] = self._start_helper(index)

    def _restart_redis(self, index, seconds):
        self._wait_for_newcomers()
        self._redis.kill()
        time.sleep(seconds / 2)
        self._redis.start()

    def _fill_redis(self, index, seconds):
        self._redis.client.config_set("maxmemory", 1)
        self._after(seconds / 3, lambda: self._redis.client.config_set("maxmemory", 0))

    def _cut_link(self, index, seconds):
        self._workers[index].wait_to_say("joined the crawl")
        self._links[index].cut()
        self._links[index].lose_a_reply()

    def _partition(self, index, seconds):
        self._excused += CONCURRENCY
        self._workers[index].wait_to_say("joined the crawl")
        self._links[index].fall_silent()
        self._after(seconds, self._links[index].heal)

    def _sicken_worker(self, index, seconds):
        self._excused += CONCURRENCY
        self._uplinks[index].go_down()
        self._after(2 * seconds, self._uplinks[index].heal)

    def _cut_uplink(self, index, seconds):
        for each in range(WORKERS):
            self._sicken_worker(each, seconds / 2)

    def _hang_hosts(self, index, seconds):
        self._set_flag(HANGING, seconds)

    def _break_pipeline(self, index, seconds):
        self._set_flag(project.BROKEN, seconds / 4)

    def _set_flag(self, name, seconds):
        (self._folder / name).touch()
        self._after(seconds, lambda: (self._folder / name).unlink(missing_ok=True))

    def _tear_log(self, index, seconds):
        self._excused += TORN_BYTES // BYTES_PER_PAGE + WORKERS * CONCURRENCY
        self._wait_for_newcomers()
        self._redis.kill()
        # At most a twentieth, so that the crawl's creation and its seed are never cut.
        size = max(path.stat().st_size for path in self._redis.folder.rglob("*.aof"))
        lost = self._dice.randrange(1, TORN_BYTES) % max(1, size // 20)
        tear_log(self._redis.folder, lost, zeros=bool(index % 2))
        aof.repair(self._redis.folder)
        self._redis.start()
