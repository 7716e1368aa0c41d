import pytest

from tests.logins.members import PASSWORD


@pytest.fixture
def cluster(cluster):
    cluster.environment["PW"] = PASSWORD
    return cluster
