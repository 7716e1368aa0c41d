"""Many hosts behind a proxy that answers for every name itself."""

import time
from urllib.parse import urlsplit

from tests.support.site import Answer, links

HANG_UP = Answer(raw=b"")


class Web:
    """Each host has a front page that links to its others: /1, /2 and so on."""

    def __init__(self, site, hosts, pages, delay=0.0, name="http://site{}.test/"):
        self.site, self.proxy = site, site.origin
        self.seeds = [name.format(n) for n in range(hosts)]
        self._paths = [str(n) for n in range(1, pages)]
        self.urls = sorted(seed + path for seed in self.seeds for path in ("", *self._paths))
        self.failures = 0
        self._more_links = []
        self._fault = self._fails_until = None
        site.override, site.delay = self._answer, delay

    @property
    def page_hits(self):
        return [hit for hit in self.site.log if not hit.path.endswith("/robots.txt")]

    def link_from_first_seed(self):
        self._more_links = self.seeds

    def fail_after(self, pages, answer, seconds):
        """Once this many pages have been asked for, give this answer to everything for a while."""
        self._fault = pages, answer, seconds

    def mend(self):
        self._fault = None

    def _answer(self, hit):
        if self._fault and len(self.page_hits) > self._fault[0]:
            self._fails_until = self._fails_until or time.monotonic() + self._fault[2]
            if time.monotonic() < self._fails_until:
                self.failures += 1
                return self._fault[1]
        path = urlsplit(hit.path).path[1:]
        if not path:
            return hit.path + links(*self._paths, *self._more_links * (hit.path == self.seeds[0]))
        return hit.path if path in self._paths else Answer(status=404)
