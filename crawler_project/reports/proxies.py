"""The proxy pool's health in words."""

from collections import Counter
from collections.abc import Iterator

from crawler_project.model.status import ProxyStatus

# In the order in which they are listed.
STATES = ("resting", "unsure", "working", "unused")

_NAMED, _LISTED = 5, 20


def none_works(proxies: list[ProxyStatus]) -> Iterator[str]:
    failing = [f"{each.name} ({each.why})" for each in proxies if each.why]
    if failing and all(each.state != "working" for each in proxies):
        more = f" and {len(failing) - _NAMED} more" if len(failing) > _NAMED else ""
        doubt = " The site may be down." * any(each.state == "unsure" for each in proxies)
        yield f"No request gets through any proxy: {', '.join(failing[:_NAMED])}{more}.{doubt}"


def lines(proxies: list[ProxyStatus]) -> Iterator[str]:
    if not proxies:
        return
    counts = Counter(each.state for each in proxies)
    yield f"\nProxies ({', '.join(f'{counts[s]} {s}' for s in STATES if counts[s])})"
    for each in sorted(proxies, key=lambda each: STATES.index(each.state))[:_LISTED]:
        why = f" ({each.why})" if each.why else ""
        wait = f", next try in {each.seconds:g} s" if each.seconds else ""
        tally = f"{each.answers} answers, {each.failures} failures"
        yield f"  {each.name}  {each.state}{why}{wait}, {tally}"
    if len(proxies) > _LISTED:
        yield f"  and {len(proxies) - _LISTED} more, which --json lists"
