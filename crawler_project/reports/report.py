"""`crawler report`: an audit as one self-contained HTML page."""

import html
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from crawler_project.model.status import CrawlWarning, Status
from crawler_project.reports.audit import Audit, RedirectChain
from crawler_project.reports.html_template import HtmlTemplate
from crawler_project.version import VERSION

Row = tuple[str, ...]

_PAGES_SHOWN = 5
_DEPTH_BARS = 12
_STATUS_COLOURS = {"2": "good", "3": "info", "4": "warn"}


def render_report(audit: Audit, status: Status) -> str:
    """Return the page. It has no script, and loads nothing."""
    broken = [(_link(b.url), _escape(b.reason), _pages(b.pages)) for b in audit.broken]
    redirects = [(_chain(c), str(len(c.statuses)), _escape(c.outcome)) for c in audit.redirects]
    untitled = [(_link(url),) for url in audit.missing_titles]
    titles = [(_escape(same.title), _pages(same.pages)) for same in audit.duplicate_titles]
    bodies = [
        (f"<code>{_escape(same.sha256[:16])}</code>", _pages(same.pages))
        for same in audit.duplicate_content
    ]
    findings: list[tuple[str, Row, Sequence[Row], str]] = [
        ("Broken links", ("Link", "Reason", "Found on"), broken, _link_notes(audit)),
        ("Redirect chains", ("Chain", "Hops", "Ends in"), redirects, ""),
        ("Missing titles", ("Page",), untitled, ""),
        ("Duplicate titles", ("Title", "Pages"), titles, ""),
        ("Duplicate content", ("SHA-256", "Pages"), bodies, ""),
    ]
    return HtmlTemplate("report").render(
        name=_escape(status.name),
        state=_escape(status.state),
        records=f"{audit.records:,}",
        version=VERSION,
        warnings=_warnings(status.warnings),
        tiles="".join(_tile(title, len(rows)) for title, _, rows, _ in findings),
        account=_count_rows(status),
        by_status=_bars(audit.by_status, _STATUS_COLOURS, "bad"),
        by_depth=_bars(_depth_ranges(audit.by_depth), {}, "info"),
        findings="\n".join(_section(*finding) for finding in findings),
    )


def _escape(text: str) -> str:
    """Escape untrusted text, including the control characters that could hide or reorder it."""
    return html.escape("".join(c if c.isprintable() else _escape_control(c) for c in text))


def _escape_control(char: str) -> str:
    is_joiner = char in "\u200c\u200d"  # Persian and emoji are written with these.
    return " " if char.isspace() else char if is_joiner else ascii(char)[1:-1]


def _link(url: str) -> str:
    text = _escape(url)
    return f'<a href="{text}">{text}</a>' if url.startswith(("http://", "https://")) else text


def _pages(urls: list[str]) -> str:
    if not urls:
        return '<span class="muted">the seeds</span>'
    shown = _list(map(_link, urls[:_PAGES_SHOWN]))
    if rest := urls[_PAGES_SHOWN:]:
        shown += (
            f"<details><summary>{len(rest):,} more</summary>{_list(map(_link, rest))}</details>"
        )
    return shown


def _list(items: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{item}</li>" for item in items) + "</ul>"


def _chain(chain: RedirectChain) -> str:
    arrows = ["", *(f'<span class="muted">{status} &rarr;</span> ' for status in chain.statuses)]
    return _list(arrow + _link(url) for arrow, url in zip(arrows, chain.urls, strict=True))


def _warnings(warnings: Sequence[CrawlWarning]) -> str:
    boxes = "".join(
        f'<div class="warning"><h3><code class="warn">{_escape(warning.code)}</code>'
        f'<span class="muted">count: {warning.count:,}</span></h3>'
        f"<p>{_escape(warning.message)}</p>{_list(map(_escape, warning.examples))}</div>"
        for warning in warnings
    )
    return f'<section id="warnings"><h2>Warnings</h2>{boxes}</section>' if boxes else ""


def _slug(title: str) -> str:
    return title.lower().replace(" ", "-")


def _tile(title: str, count: int) -> str:
    colour = "good" if not count else "bad" if title == "Broken links" else "warn"
    return f'<a class="tile" href="#{_slug(title)}"><b class="{colour}">{count:,}</b>{title}</a>'


def _section(title: str, columns: Row, rows: Iterable[Row], notes: str) -> str:
    head = "".join(f"<th>{column}</th>" for column in columns)
    body = "\n".join("<tr>" + "".join(f"<td>{c}</td>" for c in row) + "</tr>" for row in rows)
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    found = table if body else '<p class="muted">None found.</p>'
    return f'<section id="{_slug(title)}"><h2>{title}</h2>{notes}{found}</section>'


def _link_notes(audit: Audit) -> str:
    notes = ""
    if not audit.link_graph:
        notes += (
            '<p class="note">This crawl was made without <code>--audit</code>, so only the first'
            " referring page of each link is known, and anchors were not checked.</p>"
        )
    if total := sum(audit.not_checked.values()):
        notes += (
            f'<p class="muted">Links not checked: {total:,} ({_reasons(audit.not_checked)}).</p>'
        )
    if audit.ignored:
        notes += f'<p class="muted">Passed over by <code>--ignore</code>: {audit.ignored:,}.</p>'
    return notes


def _reasons(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{_escape(reason)} {n:,}" for reason, n in Counter(counts).most_common())


def _count_rows(status: Status) -> str:
    rows = [
        ("Discovered", status.discovered, ""),
        ("Fetched", status.fetched, _reasons(status.changes)),
        ("Failed", status.failed, _reasons(status.failed_by)),
        ("Skipped", status.skipped, _reasons(status.skipped_by)),
        ("Still queued", status.left, ""),
        ("Links cut", sum(status.cut.values()), _reasons(status.cut)),
    ]
    if status.refused:
        rows.append(("Seeds refused", status.refused, ""))
    return "".join(
        f'<tr><th>{name}</th><td class="number">{count:,}</td><td class="muted">{why}</td></tr>'
        for name, count, why in rows
    )


def _depth_ranges(by_depth: Mapping[int, int]) -> dict[str, int]:
    """Group the depths into ranges, so that the chart has at most `_DEPTH_BARS` bars."""
    step = max(by_depth, default=0) // _DEPTH_BARS + 1
    ranges: Counter[str] = Counter()
    for depth, count in sorted(by_depth.items()):
        first = depth - depth % step
        ranges[str(first) if step == 1 else f"{first}-{first + step - 1}"] += count
    return ranges


def _bars(counts: Mapping[str, int], colours: Mapping[str, str], default_colour: str) -> str:
    most = max(counts.values(), default=0) or 1
    return "".join(
        f'<tr><th>{_escape(label)}</th><td><svg class="{colours.get(label[:1], default_colour)}"'
        f' aria-hidden="true"><rect width="{max(100 * count / most, 1):.1f}%" height="100%"'
        f' rx="3"/></svg></td><td class="number">{count:,}</td></tr>'
        for label, count in counts.items()
    )
