from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler_project.errors import UsageError
from crawler_project.frontier.fair_share import FairShares
from crawler_project.pool.plan import Plan


class Crawls:
    """Crawls with endless work, which ask again whenever they are woken or get a lease."""

    def __init__(self, slots, count):
        self.shares = FairShares(slots, most_slow=2)
        self.used, self.served, self.woken = Counter(), Counter(), []
        for name in map(str, range(count)):
            self.shares.join(name, lambda name=name: self.woken.append(name))
            self.ask(name)

    def ask(self, name):
        self.woken.append(name)
        while self.woken:
            name = self.woken.pop(0)
            got = self.shares.reserve(name, self.used[name], 0, 64)
            self.shares.settle(name, self.used[name], got)
            self.used[name] += got
            self.served[name] += got
            self.woken += [name] * bool(got)

    def end(self, name):
        self.used[name] -= 1
        self.ask(name)


@settings(max_examples=25)
@given(st.integers(1, 12), st.integers(1, 12), st.randoms())
def test_all_slots_are_used_and_end_up_evenly_divided(slots, count, random):
    crawls = Crawls(slots, count)
    for _ in range(2 * count):
        for name in random.sample(sorted(crawls.used.elements()), slots):
            crawls.end(name)
            assert crawls.used.total() == slots
    assert max(crawls.used.values()) - min(crawls.used.values()) <= 1
    assert min(crawls.served.values()) >= 2


@pytest.mark.parametrize(("used", "slow", "left"), [(4, 0, 0), (2, 2, 2), (0, 3, 3)])
def test_slow_leases_use_no_slot_up_to_their_limit(used, slow, left):
    crawls = Crawls(4, 0)
    crawls.shares.join("hung", print)
    crawls.shares.reserve("hung", used, slow, 0)
    crawls.shares.join("quick", print)
    crawls.ask("quick")
    assert crawls.used["quick"] == left


def test_slots_of_a_crawl_that_leaves_go_to_those_that_wait():
    crawls = Crawls(4, 2)
    crawls.shares.leave("0")
    assert crawls.woken == ["1"]


def test_login_env_is_checked_and_belongs_to_its_crawl():
    plan = Plan("", login_env=("ALL", "ONE=a=b"))
    assert (plan.variables_of("a=b"), plan.variables_of("a")) == ({"ALL", "ONE"}, {"ALL"})
    with pytest.raises(UsageError, match="ONE, which is not set"):
        plan.check({"ALL": "x"})
