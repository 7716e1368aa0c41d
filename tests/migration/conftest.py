import contextlib
import subprocess
import sys

import pytest

from tests.migration.release import COMMIT, OldCluster, unpack_release


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """A folder with the package as it was released."""
    folder = tmp_path_factory.mktemp("release")
    unpack_release(folder)
    modules = "crawler_project.cli, crawler_project.spiders.site, crawler_project.frontier.shard"
    code = f"import {modules} as shard; print(shard.FORMAT)"
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    assert done.stdout == "1\n", f"Commit {COMMIT} does not run here:\n{done.stderr}"
    return folder


@pytest.fixture
def make_old(release, tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda url: stack.enter_context(
            contextlib.closing(OldCluster(release, url, tmp_path / "old"))
        )


@pytest.fixture
def old(redis_server, make_old):
    """Like `cluster`, on the same Redis, but it runs the release."""
    return make_old(redis_server.url)
