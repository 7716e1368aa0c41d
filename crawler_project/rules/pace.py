"""Learning the pace that a host accepts from its refusals (HTTP 429).

pace.lua and learning.lua in frontier/lua/includes/ do the same in Redis, and
tests/frontier/test_pace.py holds both to the same results. Times are in ms.

While a host refuses, single requests go out, further and further apart. When it accepts one
again, a cycle ends, and gives the new gap between requests. The gap holds for `steady` requests,
and then shrinks faster and faster, until the host refuses again or no gap is left. `steady` grows
each time the limit is met at about the same pace.

Some refusals have nothing to do with the pace. They show when the host refuses a pace that is much
slower than one it has kept up. The gap is then dropped, for as long as refusals come no more than
twice as often as they did with it. Each of them still holds the host.
"""

import math
from dataclasses import dataclass

from crawler_project.model.lease import Lease
from crawler_project.model.outcome import HostChecked, Outcome
from crawler_project.rules.retry import MANY_REFUSALS

# The wait after a first refusal. Each further one in a row multiplies it, up to the longest.
FIRST_WAIT, WAIT_FACTOR, LONGEST_WAIT = 100, 3, 15_000
# A page that is refused again may be refused at any pace, so it holds its host no longer.
LONGEST_WAIT_FOR_RETRY = 1000
LONGEST_GAP = 60_000
# A new gap is this much longer than the one that was refused.
MARGIN = 1.1
# The same limit is met again if the gap that is refused has this share of the learnt one, or if
# two cycles' averages differ by less than this share.
SAME_LIMIT, SAME_AVERAGE = 0.6, 0.1
# Slowing down has not helped if a gap is refused that is this many times `fastest`.
NO_HELP = 1.5
# The credit that a host then gets, and the most that it can earn, in refusals.
FIRST_CREDIT, MOST_CREDIT = 3, 8
LEAST_COST = 2
# Retries go out once this many requests have been accepted at the gap of a known limit, or
# this many times `steady` in all. No gap is left well before that.
PROVEN_AFTER, FREE_AFTER = 2, 8
# `steady` grows until it lasts STEADY_FOR, or is STEADY_ENOUGH requests if that takes longer.
LEAST_STEADY, STEADY_ENOUGH, STEADY_FOR = 4, 20, 10_000
# Of a pause that the host did not ask for, only this much counts as time that it needed.
IDLE = 1000
# A host that has accepted this many requests without a gap is like one that never refused.
FORGET_AFTER = 2000


@dataclass(slots=True)
class Pace:
    """What is known of a host that has refused a request."""

    gap: int = 0
    # 0 until the first cycle has ended.
    steady: int = 0
    # The time for each accepted request in the last cycle that was not very short.
    average: int = 0
    # Of this cycle: the requests that were accepted, and the time that it has taken.
    accepted: int = 0
    elapsed: int = 0
    # Refusals in a row; when the latest came; and the gap at the first of them.
    refusals: int = 0
    refused_at: int = 0
    refused_gap: int = 0
    # When the latest request ended, and for how long the host was then held.
    ended_at: int = 0
    held: int = 0
    # False while only retries are left, which are not risked on a shrinking gap.
    has_fresh: bool = False
    # Moving averages of `accepted` (in hundredths) and of `elapsed`, over the cycles with a gap.
    length: int = 0
    duration: int = 0
    # Their least time for each request, since the gap was last dropped; 0 if there is none.
    fastest: int = 0
    # While this is above 0, the gap is dropped. Accepted requests add to it, and refusals cost.
    credit: int = 0
    # The latest gap that was refused before it had begun to shrink. It is not guessed again.
    too_short: int = 0

    def current_gap(self) -> int:
        """Return the time from one request to the next."""
        beyond = max(0.0, self.accepted / max(self.steady, 1) - 1) if self.has_fresh else 0
        gap = 0 if self.credit else math.floor(self.gap * 0.5 ** (beyond * beyond))
        return max(gap, 1) if self.refusals else gap

    @property
    def is_in_doubt(self) -> bool:
        """Whether a refusal is likely, so that pages with fewer tries left should wait."""
        if self.refusals:
            return True
        if self.credit:
            return self.credit <= FIRST_CREDIT * self._cost
        is_steady = self.steady > LEAST_STEADY and PROVEN_AFTER <= self.accepted <= self.steady
        return not (is_steady or self.accepted > FREE_AFTER * self.steady)

    @property
    def _cost(self) -> int:
        """The credit that a refusal takes: half the requests of a cycle with a gap."""
        return max(LEAST_COST, self.length // 200)

    @property
    def is_forgotten(self) -> bool:
        return self.accepted >= FORGET_AFTER and not self.current_gap()

    def note(self, state: str, now: int, age: int, gap: int, is_retry: bool) -> int:
        """Note the end of a request that went out `age` ago, and whose lease had this gap.

        Return for how long a refusal holds the host; 0 if it shows nothing new.
        """
        if self.ended_at:
            self.elapsed += min(max(0, now - self.ended_at), max(self.held, gap) + IDLE)
        self.ended_at = now
        # A request that was leased before the latest refusal says nothing of the time since.
        is_news = now - age >= self.refused_at and (gap > 0 or not self.refusals)
        if state in ("working", "answered"):
            if is_news and self.refusals:
                self._end_cycle(age)
            self.accepted += 1
        elif state == "refusing" and is_news and not (is_retry and self.has_fresh):
            if not self.refusals:
                self.refused_gap = gap
            self.refusals, self.refused_at = self.refusals + 1, now
            first = max(FIRST_WAIT, self.refused_gap // 4)
            wait: int = first * WAIT_FACTOR ** min(self.refusals - 1, 9)
            return min(wait, LONGEST_WAIT_FOR_RETRY if is_retry else LONGEST_WAIT)
        return 0

    def _end_cycle(self, age: int) -> None:
        self.elapsed = max(0, self.elapsed - age)
        if not self.steady or self.refusals >= MANY_REFUSALS:
            # Nothing was counted before the first refusal, and an outage shows no pace.
            self.gap, self.steady, self.credit = max(self.gap, FIRST_WAIT), LEAST_STEADY, 0
        elif self.credit:
            left = self.credit + self.accepted - self._cost * self.refusals
            self.credit = max(0, min(left, MOST_CREDIT * self._cost))
            if not self.credit:  # the host has a limit after all, and it may be a new one
                self.length = self.duration = 0
        elif self.refusals == 1 and 0 < NO_HELP * self.fastest < self.refused_gap:
            self.gap, self.steady, self.fastest = self.fastest, LEAST_STEADY, 0
            self.credit = FIRST_CREDIT * self._cost
        else:
            self.length = _moved(self.length, 100 * self.accepted)
            self.duration = _moved(self.duration, self.elapsed)
            usual = math.ceil(100 * self.duration / self.length)
            self.fastest = min(self.fastest or usual, usual)
            self._learn()
        self.accepted, self.elapsed, self.refusals = 0, age, 0

    def _learn(self) -> None:
        accepted, refused_gap, steady = self.accepted, self.refused_gap, self.steady
        # The host became ready at some time during its last hold.
        average, is_run = max(0, self.elapsed - self.held / 2) / accepted, self.refusals > 1
        # A host that counts in windows, or allows bursts, has the same average in each cycle.
        is_repeat = abs(average - self.average) < SAME_AVERAGE * average
        # Without a gap, a refusal now and then costs less than a steady pace.
        is_repeat = is_repeat and (refused_gap > 0 or accepted <= STEADY_ENOUGH)
        # Any other may accept less than the average, which has been enough.
        by_average = is_run or is_repeat or not refused_gap
        if accepted <= steady:
            self.too_short = refused_gap
        refused = max(refused_gap, min(self.too_short, average))
        enough = min(average, self.average) if is_repeat else average
        gap = MARGIN * (enough if by_average else math.sqrt(average * refused))
        most = max(STEADY_ENOUGH, STEADY_FOR / max(gap, 1))
        if accepted < LEAST_STEADY:
            # Once a limit is known, this may be only the rest of the burst that met it.
            gap = max(self.gap, min(gap, self.gap * 1.5) if steady > LEAST_STEADY else gap)
            steady = steady * 2 // 3
        elif is_run:  # the gap must outlast the host's window
            steady = max(3 * steady, 2 * accepted)
            most = max(most, min(2 * accepted, 4 * STEADY_ENOUGH))
        elif accepted <= steady:
            steady //= 4
        elif is_repeat or refused_gap > self.gap * SAME_LIMIT:
            steady *= 3
        if accepted >= LEAST_STEADY:
            self.average = math.floor(average + 0.5)
        self.gap = min(max(math.ceil(gap), 1), LONGEST_GAP)
        self.steady = max(LEAST_STEADY, math.floor(min(steady, most)))


def _moved(average: int, value: int) -> int:
    return (3 * (average or value) + value + 2) // 4


def state_of(lease: Lease, outcome: Outcome) -> str:
    """Return the state of the outcome's health, or "answered" for a probe that was."""
    is_answered = lease.purpose == "probe" and outcome.step == HostChecked("answered")
    return "answered" if is_answered else outcome.health.state
