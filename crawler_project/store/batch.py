"""Runs many independent readers in a few round trips, on a Cluster too."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any, TypeVar

import redis

from crawler_project.store.server import Command, Server, Unavailable

T = TypeVar("T")

# A command, and a key that tells which master gets it.
Request = tuple[str, Command]
# Yields the requests that it can make next, is sent their replies, and returns its result.
Reader = Generator[Sequence[Request], list[Any], T]

_COMMANDS_AT_ONCE = 500


def run_readers(server: Server, readers: Mapping[str, Reader[T]]) -> dict[str, T | Exception]:
    """Return what each reader returned or raised. Only an outage of Redis stops them all.

    Redis's errors come in place of replies, as with `Server.send`.
    """
    results: dict[str, T | Exception] = {}
    replies: dict[str, Any] = dict.fromkeys(readers)
    while replies:
        asked = {}
        for name, reply in replies.items():
            try:
                asked[name] = readers[name].send(reply)
            except StopIteration as end:
                results[name] = end.value
            except Unavailable:
                raise
            except Exception as error:
                results[name] = error
        answers = iter(send_all(server, [each for some in asked.values() for each in some]))
        replies = {name: [next(answers) for _ in some] for name, some in asked.items()}
    return results


def send_all(server: Server, requests: Sequence[Request]) -> list[Any]:
    """Send commands that are safe to repeat, in no given order. Return the replies in order."""
    replies: list[Any] = [None] * len(requests)
    for indexes in server.by_node([key for key, _ in requests]):
        for at in range(0, len(indexes), _COMMANDS_AT_ONCE):
            some = indexes[at : at + _COMMANDS_AT_ONCE]
            answers = server.send(requests[some[0]][0], [requests[index][1] for index in some])
            for index, reply in zip(some, answers, strict=True):
                if isinstance(reply, redis.exceptions.MovedError):  # since they were grouped
                    reply = server.send(requests[index][0], [requests[index][1]])[0]
                replies[index] = reply
    return replies
