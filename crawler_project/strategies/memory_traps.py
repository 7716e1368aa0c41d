"""The trap guard's store for threads that have no Redis.

It does what frontier/lua/observe.lua and hold.lua do. The tests in tests/traps/ run against both.
"""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field, replace

from crawler_project.model.outcome import Outcome
from crawler_project.model.task import Task
from crawler_project.model.traps import HeldPattern, Hold, Observation
from crawler_project.rules import traps, urls
from crawler_project.rules.trap_cache import TrapCache
from crawler_project.rules.traps import HOST, Score, Scores

_MOST_MARKS = 500_000


@dataclass
class _Host:
    # The pattern that was used last comes last.
    scores: Scores = field(default_factory=dict)
    # Held links by the id of their pattern, each with its name in the warning.
    kept: dict[str, deque[tuple[str, Task]]] = field(default_factory=dict)
    kept_count: int = 0

    def put(self, key: str, score: Score) -> None:
        self.scores.pop(key, None)
        self.scores[key] = score
        if len(self.scores) > traps.MOST_PATTERNS:
            del self.scores[next(iter(self.scores))]


class MemoryTraps:
    def __init__(self, cache: TrapCache) -> None:
        self._cache = cache
        self._marks: set[int] = set()
        self._hosts: defaultdict[str, _Host] = defaultdict(_Host)
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, Task] = {}

    def held_patterns(self) -> list[HeldPattern]:
        counts = (+self._counts).most_common()
        return [HeldPattern(name, count, self._examples[name]) for name, count in counts]

    def note(self, task: Task, outcome: Outcome) -> list[Task]:
        """Score what the task's response showed. Return the held links that this brings back."""
        if not (outcome.observation or outcome.wants_scores):
            return []
        name = urls.host_of(task.url)
        host = self._hosts[name]
        released = self._observe(host, outcome.observation) if outcome.observation else []
        is_suspect = any(score.barren >= traps.SUSPECT for score in host.scores.values())
        is_in_doubt = is_suspect or host.scores.get(HOST, Score()).barren
        self._cache.note_scores(name, dict(host.scores) if is_in_doubt else {})
        return released

    def _add(self, mark: int) -> bool:
        is_new = mark not in self._marks
        self._marks.add(mark)
        return is_new

    def _observe(self, host: _Host, seen: Observation) -> list[Task]:
        if len(self._marks) > _MOST_MARKS:
            self._marks.clear()
        own, total = (host.scores.get(key, Score()) for key in (seen.pattern, HOST))
        is_named = bool(list(filter(self._add, seen.names)))
        weight = sum(weight for mark, weight in seen.marks.items() if self._add(mark))
        if weight >= traps.ENOUGH or is_named:
            self._marks.update([seen.own_mark] if seen.own_mark else [])
        elif seen.parent_mark in self._marks:
            is_named = True
        else:
            cost = seen.cost if self._add(seen.sibling_mark) else seen.sibling_cost
            host.put(seen.pattern, own._replace(barren=own.barren + cost))
            host.put(HOST, Score(total.barren + bool(cost)))
            return []
        host.put(HOST, Score(max(0, min(total.barren, traps.HOST_LIMIT) - traps.HOST_RELIEF)))
        host.put(seen.pattern, own._replace(named=own.named + is_named))
        fruitful = [] if is_named else [seen.pattern]
        if seen.credits and self._add(seen.credit_mark):
            fruitful += seen.credits
        released: list[Task] = []
        for key in dict.fromkeys(fruitful):
            if score := host.scores.get(key):
                host.put(key, Score(0, score.fruitful + 1, score.named))
                released += self._release(host, key)
        return released

    def _release(self, host: _Host, key: str) -> list[Task]:
        kept = host.kept.get(key, deque())
        some = [kept.popleft() for _ in range(min(len(kept), traps.RELEASED_AT_ONCE))]
        host.kept_count -= len(some)
        self._counts.subtract(name for name, _ in some)
        return [replace(task, priority=traps.LATER) for _, task in some]

    def hold(self, hold: Hold, task: Task) -> Task | None:
        """Hold the link back, or return it as it must be queued again."""
        name = urls.host_of(task.url)
        host, name = self._hosts[name], name + hold.name
        if own := host.scores.get(hold.pattern):
            host.put(hold.pattern, own)
        if host.scores.get(hold.judged_by, Score()).barren < hold.score:
            return task
        untried = [each for each in hold.names if each not in self._marks and self._add(each + 1)]
        if untried or hold.parent_mark in self._marks:
            return replace(task, guard="passed")
        self._counts[name] += 1
        self._examples.setdefault(name, task)
        kept = host.kept.setdefault(hold.pattern, deque())
        if len(kept) < traps.KEPT_OF_PATTERN and host.kept_count < traps.KEPT_OF_HOST:
            kept.append((name, task))
            host.kept_count += 1
        return None
