"""Redis does not grow with rounds, or with requests that are made again and again."""

from tests.support.cluster import read_lines
from tests.support.site import Answer, links
from tests.worker.projects import write_project

_SIZE = {b"hash": "HLEN", b"zset": "ZCARD", b"set": "SCARD", b"list": "LLEN", b"stream": "XLEN"}
_SIZE[b"string"] = "STRLEN"


def sizes(redis):
    """Return how many entries each key has, and the bytes of the seen set."""
    keys = (key for key in redis.scan_iter("site:*") if not key.endswith(b"meta"))
    found = {key: redis.execute_command(_SIZE[redis.type(key)], key) for key in keys}
    return found, sum(map(len, redis.hvals("site:{site}:v2:seen")))


def test_rounds_leave_redis_the_same_size(cluster, redis_server, site):
    cluster.run(site.grow_tree(100).url)
    after = []
    for _ in range(3):
        assert len(cluster.run("--again")) == 100
        after.append(sizes(redis_server.client))
    # The second round is the first to count changes, so the third is the first to take them back.
    after[0][0][b"site:{site}:v2:counters"] += 1
    assert after[0] == after[1] == after[2]


POLLER = """
    class Mine(Base):
        name = "site"

        def parse_page(self, response):
            yield response.follow("/poll", self.poll, dont_filter=True, cb_kwargs={"n": 1})
            if os.path.exists("broken"):
                raise KeyError("after the request")

        def poll(self, response, n):
            if os.path.exists("items"):
                yield {"n": n}
            if n < POLLS:
                yield response.follow("/poll", self.poll, dont_filter=True, cb_kwargs={"n": n + 1})
"""


def test_polling_one_url_leaves_redis_the_same_size(cluster, redis_server, site):
    site.pages = {"/": "", "/poll": "Not yet"}
    after = []
    for polls in (3, 200):
        cluster.command("reset", "--yes")
        write_project(cluster, POLLER, kind="site", POLLS=polls)
        assert len(cluster.run(site.url, "--spider", "spider:Mine", "--strict")) == 2
        after.append(sizes(redis_server.client))
    assert site.count("/poll") == 203
    assert after[0] == after[1]


def test_unfiltered_requests_are_made_once_in_each_round_and_not_again_by_a_retry(cluster, site):
    site.pages = {"/": Answer(links(), headers={"ETag": '"1"'}), "/poll": "first"}
    site.override = lambda hit: Answer(status=304) if "if-none-match" in hit.headers else None
    write_project(cluster, POLLER, kind="site", POLLS=3)
    (cluster.folder / "items").touch()
    (cluster.folder / "broken").touch()

    def run(*flags):
        done = cluster.start_command("run", *flags, "--spider", "spider:Mine", "--items", "i.jsonl")
        assert done.wait() == 0
        return [item["n"] for item in read_lines(cluster.folder / "i.jsonl")]

    assert run(site.url) == [1, 2, 3]
    (cluster.folder / "broken").unlink()
    cluster.command("retry-failed")
    assert run() == [1, 2, 3]
    site.pages["/poll"] = "second"
    assert (run("--again"), site.count("/poll")) == ([1, 2, 3], 6)
    assert {r.url: r.change for r in cluster.records()}[site.url + "poll"] == "changed"
