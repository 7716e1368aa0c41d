"""`--render auto`: which pages are rendered.

Pages are of one *kind* if their URLs have one pattern and their markup has the same scripts.
A kind's *count* is how many more of its pages must look the same with and without a browser
before the others are fetched without one.
"""

from collections.abc import Iterable

from crawler_project.rules import urls
from crawler_project.rules.url_patterns import Address

# The count of a new kind, and of one in which rendering has just changed a page.
SAMPLES, AFTER_A_DIFFERENCE = 3, 100
# Of the pages of a kind that needs no browser, one in this many is rendered all the same.
CHECK_ONE_IN = 100
# A host's further kinds are told apart only by whether they are empty shells.
MOST_KINDS = 200


def kind_of(url: str, features: Iterable[str], is_shell: bool) -> str:
    """The first letter alone is the kind on a host that has too many."""
    text = " ".join((Address(url).pattern(), *features))
    return ("s" if is_shell else "p") + urls.fingerprint(text)[:5].hex()


def is_checked(url: str) -> bool:
    return int.from_bytes(urls.fingerprint(url)[-4:]) % CHECK_ONE_IN == 0
