import asyncio

from crawler_project.fetch.budget import Budget
from crawler_project.rules.memory import Share

SHARE, MEMORY = Share.OTHER_BODIES, 1600  # which is 100 bytes


def test_the_shares_add_up_to_the_budget():
    assert sum(share.of(MEMORY) for share in Share) == MEMORY


def test_waiters_are_admitted_in_order_and_an_oversized_one_alone():
    async def run():
        budget, seen = Budget(), []

        async def hold(size):
            await budget.take(SHARE, size, MEMORY)
            seen.append((size, budget.used[SHARE]))
            await asyncio.sleep(0.01)
            budget.give_back(SHARE, size)

        await asyncio.gather(*map(hold, (60, 500, 10, 90, 20)))
        return seen

    assert asyncio.run(run()) == [(60, 60), (500, 500), (10, 100), (90, 100), (20, 20)]


def test_a_cancelled_waiter_keeps_nothing_and_holds_nobody_up():
    async def run():
        budget = Budget()
        assert budget.try_take(SHARE, 60, MEMORY)
        first, second, third = (
            asyncio.create_task(budget.take(SHARE, size, MEMORY)) for size in (90, 30, 50)
        )
        await asyncio.sleep(0)
        first.cancel()
        await asyncio.wait_for(second, 5)
        budget.give_back(SHARE, 60)
        third.cancel()  # just as it is admitted
        await asyncio.gather(first, third, return_exceptions=True)
        return budget.used[SHARE]

    assert asyncio.run(run()) == 30
