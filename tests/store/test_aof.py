"""The repair of an append-only file, with logs that a real Redis wrote and then loads."""

import shutil
import subprocess

import pytest

from crawler_project.errors import CrawlError
from crawler_project.store import aof
from tests.support.torn_log import last_log, tear_log
from tests.support.waiting import wait_until

# A value that looks like the log around it, and like a line of a manifest.
VALUE = b"x\nfile a seq 1 type i\n\r\n*1\r\n$4\r\nEXEC\r\n*1\r\n$5\r\nMULTI\r\n"
THREE_WRITES = "for _, key in ipairs(KEYS) do redis.call('RPUSH', key, ARGV[1]) end"


def write(server, value=b"value"):
    server.client.eval(THREE_WRITES, 3, "a", "b", "c", value)
    return last_log(server.folder).stat().st_size


def lengths(server):
    return {server.client.llen(key) for key in "abc"}


def rewrite(server):
    server.client.bgrewriteaof()
    wait_until(lambda: not server.client.info("persistence")["aof_rewrite_in_progress"])


@pytest.fixture
def server(make_redis):
    return make_redis(aof_load_truncated="no")


@pytest.mark.parametrize("zeros", [False, True])
def test_a_tear_at_any_byte_costs_only_its_own_script(server, zeros):
    write(server)
    rewrite(server)
    before = write(server, VALUE)
    after = write(server, VALUE)
    server.kill()
    log = last_log(server.folder)
    whole = log.read_bytes()
    assert aof.repair(server.folder) == []
    for lost in {*range(1, after - before, 5), *range(1, 16), after - before - 1}:
        log.write_bytes(whole)
        tear_log(server.folder, lost, zeros)
        cut = log.stat().st_size - before
        (line,) = aof.repair(server.folder)
        assert f"cut {cut} bytes" in line
        assert log.read_bytes() == whole[:before]
    for count in (2, 3, 4):  # half a script would show at the second start
        server.start()
        assert lengths(server) == {count}
        write(server)
        server.kill()


def test_a_log_of_only_zeros_is_emptied(server):
    write(server)
    server.kill()
    tear_log(server.folder, 1.0, zeros=True)
    assert aof.repair(server.folder)
    server.start()
    assert lengths(server) == {0}


def test_the_single_file_of_an_older_redis_is_repaired(server, tmp_path):
    before = write(server, VALUE)
    write(server)
    server.kill()
    (folder := tmp_path / "old").mkdir()
    log = shutil.copy(last_log(server.folder), folder / "appendonly.aof")
    tear_log(folder, 20)
    assert aof.repair(folder)
    assert log.stat().st_size == before


@pytest.mark.parametrize("damage", ["cut", "no signature"])
def test_a_damaged_snapshot_is_never_cut(server, tmp_path, damage):
    write(server)
    server.client.save()
    snapshot = (server.folder / "dump.rdb").read_bytes()
    damaged = snapshot[:-20] if damage == "cut" else bytes(9) + snapshot[9:]
    (folder := tmp_path / "old").mkdir()
    (folder / "appendonly.aof").write_bytes(damaged)
    with pytest.raises(CrawlError, match="Nothing was changed"):
        aof.repair(folder)
    assert (folder / "appendonly.aof").read_bytes() == damaged


@pytest.mark.parametrize("damage", ["zeros", "text", "open block"])
def test_writes_after_damage_are_cut_only_by_the_command_in_the_message(server, damage):
    first, second, _ = (write(server) for _ in range(3))
    server.kill()
    log = last_log(server.folder)
    whole = log.read_bytes()
    middle = {"zeros": bytes(14), "text": b"#" * 14, "open block": b""}[damage]
    log.write_bytes(damaged := whole[: second - 14] + middle + whole[second:])
    with pytest.raises(CrawlError, match=f"damaged after byte {first}, and later") as raised:
        aof.repair(server.folder)
    assert log.read_bytes() == damaged
    subprocess.run(str(raised.value).rpartition("with: ")[2], shell=True, check=True)
    server.start()
    assert lengths(server) == {1}


@pytest.mark.parametrize("has_later_writes", [False, True])
def test_a_tear_during_a_rewrite(tmp_path, has_later_writes):
    command = b"*2\r\n$4\r\nINCR\r\n$1\r\na\r\n"
    (folder := tmp_path / "appendonlydir").mkdir()
    (folder / "appendonly.aof.manifest").write_text("file 1 seq 1 type i\nfile 2 seq 2 type i\n")
    (folder / "1").write_bytes(command + command[:9])
    (folder / "2").write_bytes(command if has_later_writes else bytes(30))
    if has_later_writes:
        with pytest.raises(CrawlError, match="Nothing was changed"):
            aof.repair(tmp_path)
    else:
        assert len(aof.repair(tmp_path)) == 2
        assert [(folder / name).read_bytes() for name in "12"] == [command, b""]
