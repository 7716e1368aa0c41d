"""The guard's promises on sites of each kind, with Redis and without."""

import pytest

from tests.traps.sites import ENDLESS, FINITE


@pytest.mark.parametrize("name", ENDLESS)
def test_endless_site_ends_with_all_its_content(walk, name):
    site, content, most = ENDLESS[name]
    asked = walk.start().run(site, most + 1)
    assert len(asked) <= most
    assert content - set(asked) == set()
    assert len(set(asked)) == len(asked)
    assert walk.held()


@pytest.mark.parametrize("name", FINITE)
def test_site_that_only_looks_endless_comes_whole(walk, name):
    site, content = FINITE[name]
    assert len(content - set(walk.start().run(site))) == 0
    assert walk.held() == []
