"""Loads the Lua scripts.

A script says `--include name` for a shared piece, `K.name` for a key of its shard,
and `$NAME` for a limit that is defined in Python. Its keys are declared to Redis
from what its text names, so the two cannot drift apart.

Redis makes a script's functions anew at each call. A piece that is seldom needed and keeps
no state is therefore included inside the block that uses it.

The name "commit+lease" joins two scripts in one. They then read a host and the shard's
counters once, and write them once. Each gets the number of its arguments before them, and the
result is a list of theirs. A full Redis refuses the whole, even a part that it would run alone.
"""

import hashlib
import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from crawler_project.rules import (
    access,
    cookies,
    pace,
    rendering,
    retry,
    robots,
    tasks,
    traps,
    urls,
)

# The most tasks that one call leases or ends.
MOST_LEASES = 64
# A lease that has not been taken up by then is handed back. This is what makes `pause` prompt.
MUST_START_WITHIN = 0.5
# The most leases that one heartbeat takes back.
MOST_RECLAIMED = 32
WARNING_EXAMPLES = 5
# Added to the score of a host that waits for its first page. See lua/includes/hosts.lua.
CHECKED = 2 * 10**13
# A counter with this prefix has what `retry-failed` and new rounds took from the one without it.
TAKEN_BACK = "taken_back:"

_LIMITS = {
    "TAKEN_BACK": TAKEN_BACK,
    "DEFERRED": 9 * 10**13,
    "CHECKED": CHECKED,
    "LATER": f"{2**31 - traps.LATER:08x}",
    "MOST_SCORES_SIZE": traps.MOST_PATTERNS * len("\n01234567 100 10 10"),
    **{
        name: getattr(traps, name)
        for name in (
            *("ENOUGH", "SUSPECT", "HOST", "HOST_LIMIT", "HOST_RELIEF", "MOST_NAMES"),
            *("KEPT_OF_HOST", "KEPT_OF_PATTERN", "RELEASED_AT_ONCE"),
        )
    },
    **{name: getattr(rendering, name) for name in ("SAMPLES", "AFTER_A_DIFFERENCE", "MOST_KINDS")},
    "RECENT_MARK": int.from_bytes(urls.RECENT_MARK),
    "RECENT_FOR": int(tasks.RECENT_FOR * 1000),
    "SAME_PAGES": access.SAME_PAGES,
    "ROBOTS_KEPT_FOR": int(robots.KEPT_FOR * 1000),
    "WARNING_EXAMPLES": WARNING_EXAMPLES,
    "FINGERPRINT_SIZE": urls.FINGERPRINT_SIZE,
    "MAX_JAR_SIZE": cookies.MAX_JAR_SIZE,
    "STARTS_WITHIN": int(MUST_START_WITHIN * 1000),
    "MOST_LEASES": MOST_LEASES,
    "MOST_RECLAIMED": MOST_RECLAIMED,
    "MANY_PAGES": retry.MANY_PAGES,
    "SUSPECT_DEATHS": retry.SUSPECT_DEATHS,
    "FATAL_DEATHS": retry.FATAL_DEATHS,
    "PACE_FACTOR": retry.PACE_FACTOR,
    "PACE_EXTRA": int(retry.PACE_EXTRA * 1000),
    "CHECK_WAIT": int(retry.CHECK_WAIT * 1000),
    "GIVEN_UP_FOR": int(retry.GIVEN_UP_FOR * 1000),
    "ROBOTS_FRESH_FOR": int(robots.FRESH_FOR * 1000),
    **{name: value for name, value in vars(pace).items() if name.isupper()},
}

_INCLUDE = re.compile(r"^( *)--include (\w+)$", re.MULTILINE)
_COMMENT_OR_INDENT = re.compile(r"^ *--.*\n|^ +", re.MULTILINE)


@dataclass(frozen=True)
class Script:
    text: str
    sha: str
    keys: tuple[str, ...]


@cache
def source(path: str) -> str:
    return (files(__package__) / "lua" / f"{path}.lua").read_text(encoding="utf-8")


def _expand(text: str, included: set[str]) -> str:
    def include(match: re.Match[str]) -> str:
        indent, name = match.groups()
        if name in included:
            return ""
        known = set(included) if indent else included  # what a block declares ends with it
        known.add(name)
        return _expand(source(f"includes/{name}"), known)

    return _INCLUDE.sub(include, text)


def _join(names: list[str]) -> str:
    # Lua searches a function's own locals whenever it makes a closure, but not the outer ones.
    lines = ["--include shard", "unless_full()", "local results = {}", "local function run()"]
    for n, name in enumerate(names, 1):
        lines += "last_argument = number()", "last_argument = last_argument + taken"
        lines.append(f"may_save = {str(n == len(names)).lower()}")
        lines += re.findall(r"^--include \w+$", source(name), re.MULTILINE)
        lines += f"results[{n}] = (function()", source(name), "end)()"
    return "\n".join([*lines, "end", "run()", "save()", "return results"])


@cache
def script(name: str) -> Script:
    text = _expand(_join(name.split("+")) if "+" in name else source(name), set())
    text = _COMMENT_OR_INDENT.sub("", text)
    text = re.sub(r"\$([A-Z_]{2,})", lambda match: str(_LIMITS[match[1]]), text)
    # `absent` never exists. So while a Cluster moves the shard's slot, neither node has
    # all the keys, and the script is refused whole rather than run on half a shard.
    keys = tuple(dict.fromkeys(["meta", "absent", *re.findall(r"\bK\.(\w+)", text)]))
    text = re.sub(r"\bK\.(\w+)", lambda match: f"KEYS[{keys.index(match[1]) + 1}]", text)
    return Script(text, hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest(), keys)


def load_all() -> None:
    """Read every script now, because a worker may run out of file descriptors later."""
    for folder in ("", "includes/"):
        for path in (files(__package__) / f"lua/{folder}").iterdir():
            if path.name.endswith(".lua"):
                source(folder + path.name.removesuffix(".lua"))
