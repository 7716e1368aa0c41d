"""The jobs in one Redis: the state of each, when it expires, and how much it stores.

    pending --> scraping --> completed, failed or cancelled --> deleting
       +--------------------------------------------------------^

A job is listed here before its crawl is created, and until its crawl is deleted. So whatever
kills a server, another one finds what it left. Each script is safe to send twice.
"""

from dataclasses import dataclass
from typing import Any, Literal

from crawler_project.frontier.shard import Argument
from crawler_project.store.server import Server

Ending = Literal["completed", "failed", "cancelled"]
Admission = Literal["admitted", "known", "too-many", "too-large"]

_STATES, _EXPIRY, _RUNNING, _SIZES = _KEYS = tuple(
    f"crawler-project:{{jobs}}:{name}" for name in ("states", "expiry", "running", "sizes")
)
_EXPIRED_AT_ONCE = 200

_HEAD = """
local states, expiry, running, sizes = unpack(KEYS)
local id, call = ARGV[1], redis.call
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local state = call('HGET', states, id) or ''
local function expire_in(ms) call('ZADD', expiry, string.format('%d', now + ms), id) end
"""
# ARGV: id, the pending state, ms until it expires, the most jobs, the most bytes (0: no limit).
_ADMIT = """
if state ~= '' then return state == ARGV[2] and 'admitted' or 'known' end
if call('SCARD', running) >= ARGV[4] + 0 then return 'too-many' end
if ARGV[5] ~= '0' and (call('HGET', sizes, 'all') or 0) + 0 >= ARGV[5] + 0 then
  return 'too-large'
end
call('HSET', states, id, ARGV[2])
call('SADD', running, id)
expire_in(ARGV[3])
return 'admitted'
"""
# ARGV: id, the start of the state that it must have, its new state, ms until it expires.
# It begins with a deletion, because a full Redis lets such a script go on.
_MOVE = """
if string.sub(state, 1, #ARGV[2]) ~= ARGV[2] then return state == ARGV[3] and 1 or 0 end
call('SREM', running, id)
if ARGV[3] == 'scraping' then call('SADD', running, id) end
call('HSET', states, id, ARGV[3])
expire_in(ARGV[4])
return 1
"""
# ARGV: id, its bytes. Returns the bytes of all jobs.
_SET_SIZE = """
if state ~= 'scraping' then return 0 end
local before = call('HGET', sizes, id) or 0
call('HDEL', sizes, id)
call('HSET', sizes, id, ARGV[2])
return call('HINCRBY', sizes, 'all', string.format('%d', ARGV[2] - before))
"""
_FORGET = """
if state ~= 'deleting' and state ~= '' then return end
call('ZREM', expiry, id)
call('SREM', running, id)
call('HINCRBY', sizes, 'all', string.format('%d', 0 - (call('HGET', sizes, id) or 0)))
call('HDEL', sizes, id)
call('HDEL', states, id)
"""
_READ = "return {state, call('ZSCORE', expiry, id) or '0', now}"
_EXPIRED = f"return call('ZRANGEBYSCORE', expiry, 0, now, 'LIMIT', 0, {_EXPIRED_AT_ONCE})"


@dataclass(frozen=True)
class Entry:
    # Empty if there is no such job.
    state: str
    # Why it has failed; or, while it is pending, a mark of the request that creates it.
    detail: str
    # In ms, by Redis's clock.
    expires_at: int
    now: int


class JobIndex:
    def __init__(self, server: Server) -> None:
        self._server = server

    def admit(
        self, job_id: str, mark: str, seconds: float, most_jobs: int, most_bytes: int
    ) -> Admission:
        """(new) -> pending. It is deleted after `seconds`, unless it has started by then."""
        arguments = f"pending {mark}", int(seconds * 1000), most_jobs, most_bytes
        admission: Admission = self._run(_ADMIT, job_id, *arguments).decode()
        return admission

    def start(self, job_id: str, seconds: float) -> bool:
        """pending -> scraping. Return False if it has expired meanwhile."""
        return self._move(job_id, "pending", "scraping", seconds)

    def end(self, job_id: str, ending: Ending, why: str, seconds: float) -> None:
        """scraping -> `ending`, unless it has ended already. It is kept for `seconds`."""
        self._move(job_id, "scraping", f"{ending} {why}", seconds)

    def discard(self, job_id: str, state: str, seconds: float = 0) -> bool:
        """`state` -> deleting. Return False if it has moved on."""
        return self._move(job_id, state, "deleting", seconds)

    def drop(self, job_id: str) -> None:
        """(any state) -> deleting, so that it soon counts towards no limit."""
        if state := self.read(job_id).state:
            self.discard(job_id, state)

    def forget(self, job_id: str) -> None:
        """deleting -> (gone). Call it once the job's crawl is deleted."""
        self._run(_FORGET, job_id)

    def set_size(self, job_id: str, size: int) -> int:
        """Store the bytes of a job that runs, and return those of all jobs."""
        return int(self._run(_SET_SIZE, job_id, size))

    def read(self, job_id: str) -> Entry:
        stored, expires_at, now = self._run(_READ, job_id)
        state, _, detail = stored.decode().partition(" ")
        return Entry(state, detail, int(float(expires_at)), now)

    def has_ended(self, job_id: str) -> bool:
        return self.read(job_id).state not in ("pending", "scraping")

    def running(self) -> list[str]:
        """Return the jobs that are pending or scraping."""
        return [each.decode() for each in self._server.call(_RUNNING, "SMEMBERS", _RUNNING)]

    def expired(self) -> list[str]:
        """Return some of the jobs whose time is up."""
        return [each.decode() for each in self._run(_EXPIRED, "")]

    def _move(self, job_id: str, old: str, new: str, seconds: float) -> bool:
        return bool(self._run(_MOVE, job_id, old, new, int(seconds * 1000)))

    def _run(self, script: str, job_id: str, *arguments: Argument) -> Any:
        command = "EVAL", _HEAD + script, len(_KEYS), *_KEYS, job_id, *arguments
        return self._server.call(_STATES, *command)
