"""Real worker processes and the real command line, around one Redis."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.records import read_records
from crawler_project.reports.status import read_status
from crawler_project.store.server import Server
from tests.support.waiting import wait_until

ROOT = Path(__file__).parents[2]
# `python -m scrapy`, started as `crawler_project/startup.py` starts a process. Imports are half of
# the tests' time. itemadapter would import pydantic, which is installed only for the API.
QUICK_SCRAPY = """
import gc, sys
gc.disable()
sys.modules["pydantic"] = None
import aiohttp, scrapy.cmdline, scrapy.core.engine, scrapy_redis.spiders
gc.freeze()
gc.enable()
scrapy.cmdline.execute()
"""


class Process:
    def __init__(self, arguments, folder, log, environment):
        self.log = log
        with log.open("w") as output:
            self.popen = subprocess.Popen(
                arguments,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self.pid = self.popen.pid

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    @property
    def is_running(self):
        return self.popen.poll() is None

    def wait_to_say(self, text):
        wait_until(lambda: text in self.output or not self.is_running, repr(text))
        assert text in self.output, self.output

    def wait(self, seconds=120):
        try:
            return self.popen.wait(seconds)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"still running after {seconds} s:\n{self.output}") from None

    def signal(self, number):
        self.popen.send_signal(number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.popen.wait()


class Cluster:
    """With a `url` of None, commands are left to start an embedded Redis."""

    def __init__(self, url, folder):
        self.url = url
        self.folder = folder
        self.processes = []
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.lower().endswith("_proxy") and not name.startswith(("CRAWL_", "REDIS_"))
        }
        inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process compiles the project
        (folder / "tmp").mkdir(exist_ok=True)
        self.environment = inherited | {
            "SCRAPY_SETTINGS_MODULE": "crawler_project.settings",
            "PYTHONPATH": os.pathsep.join(
                filter(None, (str(ROOT), str(folder), os.environ.get("PYTHONPATH")))
            ),
            # Or plain Scrapy's cookie middleware would download the public suffix list.
            "TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS": "",
            "TMPDIR": str(folder / "tmp"),
        }
        if url:
            self.environment["REDIS_URL"] = url

    def close(self):
        for process in self.processes:
            process.kill()

    def start(self, module, *arguments):
        log = self.folder / f"process-{len(self.processes)}.log"
        program = ("-c", QUICK_SCRAPY) if module == "scrapy" else ("-m", module)
        command = [sys.executable, *program, *map(str, arguments)]
        self.processes.append(Process(command, self.folder, log, self.environment))
        return self.processes[-1]

    def start_worker(self, spider="site", *arguments, **settings):
        """Start `scrapy crawl`."""
        flags = [part for name, value in settings.items() for part in ("-s", f"{name}={value}")]
        return self.start("scrapy", "crawl", spider, *arguments, *flags)

    def start_workers(self, count, spider="site", **settings):
        """Start workers, and wait until all have joined."""
        workers = [self.start_worker(spider, **settings) for _ in range(count)]
        for worker in workers:
            worker.wait_to_say("joined the crawl")
        return workers

    def start_command(self, *arguments):
        return self.start("crawler_project", *arguments)

    def command(self, *arguments, exits=0, stdin=b""):
        """Run `crawler ...` to its end, and check its exit status."""
        done = subprocess.run(
            [sys.executable, "-m", "crawler_project", *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            input=stdin,
            capture_output=True,
            timeout=150,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        done.output = done.stdout + done.stderr
        assert done.returncode == exits, done.output
        assert "Traceback" not in done.output, done.output
        return done

    def run(self, *arguments, exits=0):
        """Run `crawler run ...`, and return its records by URL."""
        self.last = self.command("run", *arguments, exits=exits)
        rows = read_lines(self.folder / "pages.jsonl")
        assert len({row["url"] for row in rows}) == len(rows), "a URL has two records"
        return {row["url"]: row for row in rows}

    @contextlib.contextmanager
    def crawl(self, name="site"):
        with contextlib.closing(Server(self.url)) as server:
            crawl = Crawl(server, name)
            crawl.open()
            yield crawl

    def configure(self, name="site", **options):
        with self.crawl(name) as crawl:
            crawl.configure(options)

    def push(self, *entries, key="site:start_urls"):
        """Do what `redis-cli lpush` does."""
        with contextlib.closing(Server(self.url)) as server:
            server.call(key, "LPUSH", key, *entries)

    def status(self, name="site"):
        with self.crawl(name) as crawl:
            return read_status(crawl)

    def records(self, name="site"):
        with self.crawl(name) as crawl:
            return list(read_records(crawl))

    def finish(self, *processes, name="site"):
        """Wait for these to exit by themselves, and return the recorded URLs, repeats included."""
        for process in processes:
            assert process.wait() == 0, process.output
            assert "Traceback" not in process.output, process.output
        status = self.status(name)
        assert (status.state, status.discovered) == ("finished", status.done + status.left)
        return sorted(record.url for record in self.records(name))


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []
