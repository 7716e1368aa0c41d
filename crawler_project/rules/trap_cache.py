"""What one worker remembers for the trap guard, in bounded memory."""

from collections import Counter

from crawler_project.model.sized_cache import SizedCache
from crawler_project.model.traps import Layout
from crawler_project.rules.traps import Scores

# A host is *in doubt* while a pattern is suspect, or its latest observed page was barren. On any
# other, this many pages are observed at first, more of those with queries, and then one in so many.
FIRST_PAGES, FIRST_WITH_QUERIES, ONE_IN = 12, 64, 32

_MOST_HOSTS = 16384
_SCORES_SIZE, _LAYOUTS_SIZE = 4 * 2**20, 4 * 2**20
_SIZE_OF_A_SCORE, _SIZE_OF_A_PIECE, _SIZE_OF_A_HOST = 200, 100, 500


class TrapCache:
    def __init__(self) -> None:
        self.has_suspects = False
        self._scores: SizedCache[str, Scores] = SizedCache()
        self._layouts: SizedCache[str, Layout] = SizedCache()
        self._pages: Counter[str] = Counter()

    def scores(self, host: str) -> Scores | None:
        """Return the scores that the store last gave. Only a host in doubt has any."""
        return self._scores.get(host) if self.has_suspects else None

    def note_scores(self, host: str, scores: Scores) -> None:
        if scores or self.scores(host):
            size = _SIZE_OF_A_HOST + _SIZE_OF_A_SCORE * len(scores)
            self._scores.put(host, scores, size, _SCORES_SIZE)
            self.has_suspects = True

    def wants_to_observe(self, host: str, has_queries: bool) -> bool:
        """Count a page. Reading its text costs time, so a host not in doubt is only sampled."""
        if len(self._pages) > _MOST_HOSTS:
            self._pages = Counter()
        count = self._pages[host] = self._pages[host] + 1
        first = FIRST_WITH_QUERIES if has_queries else FIRST_PAGES
        return count <= first or not count % ONE_IN or bool(self.scores(host))

    def layout(self, host: str) -> Layout:
        """Return what the host's previous page showed."""
        return self._layouts.get(host) or Layout()

    def note_layout(self, host: str, layout: Layout) -> None:
        size = _SIZE_OF_A_HOST + _SIZE_OF_A_PIECE * (len(layout.phrases) + len(layout.images))
        self._layouts.put(host, layout, size, _LAYOUTS_SIZE)
