"""Sites that stop a crawl at a known point."""

import json
import threading
from collections import Counter

from tests.migration.release import old_key
from tests.support.site import Answer, Site, links, redirect
from tests.support.waiting import wait_until

# The options under which `BusySite` is crawled.
OPTIONS = ("--retries", 1, "--lease-time", 2)


class StallingSite(Site):
    """Never answers a request for which `stalls` is true. Those are the requests in flight."""

    def __init__(self):
        super().__init__()
        self.stalls = lambda hit: False
        self.stalled = []
        self.override = self._stall

    def _stall(self, hit):
        if not self.stalls(hit):
            return None
        self.stalled.append(hit)
        self.closed.wait()
        return Answer(raw=b"")

    def wait_for_stalled(self, count):
        wait_until(lambda: len(self.stalled) >= count, f"{count} requests in flight")

    def answer_all(self):
        self.stalls = lambda hit: False

    @property
    def answered(self):
        return Counter(hit.path for hit in self.hits if hit not in self.stalled)


class BusySite(StallingSite):
    """Leaves a crawl with a task in each state: done, failed, delayed, leased and queued."""

    def __init__(self):
        super().__init__()
        self._listing, self._failing = threading.Event(), threading.Event()
        slow = [f"/slow/{n}" for n in range(8)]
        home = links("/flaky", "/list", "/moved", "/loop", "/gate")
        self.pages = {
            "/": Answer(home, headers={"Set-Cookie": "session=1"}),
            "/flaky": self._after(self._failing, Answer(status=500)),
            "/list": self._after(self._listing, links(*slow)),
            "/moved": redirect("/slow/target", 301),
            "/slow/target": links("/", "/moved"),
            "/loop": redirect("/loop"),
            "/gate": self._gate,
            "/search": "found",
            "/slow/search": "found",
        }
        for path in slow:
            self.pages[path] = links("/", "/list", "/slow/0", f"{path}/leaf")
            self.pages[f"{path}/leaf"] = links("/gate")
        self.stalls = lambda hit: (
            hit.path.startswith("/slow/") or (hit.path == "/flaky" and self.count("/flaky") > 1)
        )
        self.posts = [
            json.dumps({"url": self.origin + path, "method": "POST", "q": "a", "meta": {"n": 1}})
            for path in ("/search", "/slow/search")
        ]

    @staticmethod
    def _after(event, answer):
        return lambda hit: event.wait(60) and answer

    @staticmethod
    def _gate(hit):
        if "gate=open" in hit.headers.get("cookie", ""):
            return "inside"
        return redirect("/gate", **{"Set-Cookie": "gate=open"})

    def seed(self, client):
        client.lpush("site:start_urls", self.url, *self.posts)

    def wait_until_busy(self, client):
        """Use with `--per-host 5`."""
        # Done by then: /, /search, /moved, and twice each /loop and /gate.
        wait_until(lambda: client.xlen(old_key("records")) == 7, "seven records")
        self.wait_for_stalled(2)
        self._listing.set()
        self.wait_for_stalled(4)
        self._failing.set()
        self.wait_for_stalled(5)
        # The retry of /flaky is due a second from now. On a slow machine it is queued by then.
        assert client.hlen(old_key("leases")) == 5
        assert client.llen(old_key("failed")) == 1

    def check(self, records):
        """Each page has one record, and only requests that were in flight were made again."""
        assert sorted(record["url"] for record in records) == self.urls
        assert self.answered == Counter([*self.pages, "/flaky", "/gate", "/loop"])
        by_path = {record["url"].removeprefix(self.origin): record for record in records}
        assert (by_path["/flaky"]["status"], by_path["/flaky"]["attempts"]) == (500, 2)
        assert by_path["/loop"]["error"].startswith("redirects")
        assert by_path["/gate"]["status"] == 200
        for path, referrer, depth in [("/slow/target", "/", 1), ("/slow/7", "/list", 2)]:
            record = by_path[path]
            assert (record["referrer"], record["depth"]) == (self.origin + referrer, depth)
        last = {hit.path: hit for hit in self.hits}
        assert (last["/slow/search"].method, last["/slow/search"].body) == ("POST", b"q=a")
        assert "session=1" in last["/slow/7/leaf"].headers["cookie"]


class TaggedSite(StallingSite):
    """A small site with ETags, a broken link, a redirect, and a page that fails."""

    def __init__(self):
        super().__init__()
        self.restart()

    def restart(self):
        self.log.clear()
        self.stalled.clear()
        self.answer_all()
        paths = [f"/page/{n}" for n in range(10)]
        self.pages = {"/moved": redirect("/page/0"), "/down": Answer(status=500)}
        self.pages["/missing"] = Answer(status=404)
        self.publish("/", links(*paths, *self.pages, "/page/1#nowhere"))
        for path in paths:
            self.publish(path, f"<title>Caf\u00e9 {path}</title><h1>{path}</h1>{links('/')}")
        # Its record is long enough to be stored compressed.
        self.publish("/page/9", "".join(f'<p id="anchor-{n}">' for n in range(400)))

    def publish(self, path, body):
        etag = f'"{hash(body)}"'

        def answer(hit):
            if hit.headers.get("if-none-match") == etag:
                return Answer(status=304)
            return Answer(body, headers={"ETag": etag})

        self.pages[path] = answer
