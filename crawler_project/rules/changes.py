"""Marks: short fingerprints of a page's content, which tell whether it has changed.

A mark is a version character and one or more digests. Each digest stands for one reading of the
page, such as "this date is a clock" and "this date is content". One match is enough.
"""

import base64
import hashlib
from collections.abc import Iterable

# Of base 64, so 48 bits. A digest is only ever compared with those of the same URL.
_DIGEST_LENGTH = 8


def make_mark(version: str, readings: Iterable[bytes]) -> str:
    digests = (base64.urlsafe_b64encode(hashlib.sha256(each).digest()) for each in readings)
    return version + "".join(dict.fromkeys(each[:_DIGEST_LENGTH].decode() for each in digests))


def comparable(a: str, b: str) -> bool:
    """Whether two marks were made by the same rules. If not, they say nothing about a change."""
    return bool(a) and a[:1] == b[:1]


def same_mark(a: str, b: str) -> bool:
    return comparable(a, b) and not _digests(a).isdisjoint(_digests(b))


def _digests(mark: str) -> set[str]:
    return {mark[at : at + _DIGEST_LENGTH] for at in range(1, len(mark), _DIGEST_LENGTH)}
