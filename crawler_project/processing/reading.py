"""Reading a response's body: as a sitemap, a page, or another file."""

from collections.abc import Iterable

from crawler_project.extract import assets, links, sitemaps
from crawler_project.extract.page import Page, hrefs_in_file, is_html, is_svg, media_type
from crawler_project.extract.resolving import link_target, link_targets
from crawler_project.model.http import Reply
from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.processing.found import FoundTasks
from crawler_project.rules import urls
from crawler_project.rules.crawl import Rules
from crawler_project.rules.robots import says_nofollow, says_noindex

# How deep sitemap may point at sitemap, and style sheet at style sheet beyond the depth limit.
MAX_NESTING = 5


class BodyReader:
    """Fills in the record and gathers the links. Sitemap entries and assets are queued at once."""

    def __init__(self, rules: Rules, task: Task, found: FoundTasks) -> None:
        self.page: Page | None = None
        # What is requested for each link of the body and the headers. A file can have some too.
        self.links: dict[str, None] = {}
        # The task's URL, unless a middleware has rewritten it.
        self.url = task.url
        self._rules = rules
        self._task = task
        self._found = found
        self._parsed: tuple[Reply, Page] | None = None

    @property
    def is_inside(self) -> bool:
        """False for a URL that is only being checked, such as an outside link."""
        return self._task.is_seed or self._task.url in self._rules.scope

    def is_parsed(self, reply: Reply, start: bytes) -> bool:
        """Whether `read` will need all of a body that starts like this."""
        content_type = reply.header("content-type")
        return 200 <= (reply.status or 0) < 300 and (
            is_html(content_type, start)
            or self._is_wanted_style_sheet(content_type)
            or (is_svg(content_type) and self.is_inside)
            or self._may_be_sitemap(start)
        )

    def _may_be_sitemap(self, body: bytes) -> bool:
        wanted = self._rules.options.sitemaps
        return self._task.sitemap or (wanted and sitemaps.looks_like_sitemap(body))

    def _is_wanted_style_sheet(self, content_type: str) -> bool:
        options = self._rules.options
        return (options.assets or options.audit) and media_type(content_type) == "text/css"

    def parse(self, url: str, reply: Reply) -> Page:
        """Return an HTML reply as a page. `read` does not parse the same reply again."""
        if not self._parsed or self._parsed[0] is not reply:
            kind, declared = reply.header("content-type"), links.in_headers(url, reply)
            self._parsed = reply, Page(url, reply.body, kind, declared.hrefs, self._rules.renders)
        return self._parsed[1]

    def forget_page(self) -> None:
        self.page = self._parsed = None

    def read(self, url: str, reply: Reply, record: Record) -> None:
        """Read the body of a good response, as a sitemap, a page or another file."""
        content_type = reply.header("content-type")
        if self._may_be_sitemap(reply.body) and self._read_sitemap(reply.body):
            return
        self.url, declared = url, links.in_headers(url, reply)
        tags, products = reply.values("x-robots-tag"), self._rules.products
        if is_html(content_type, reply.body):  # also where a sitemap was promised
            self.page = self.parse(url, reply)
            tags = [*tags, *self.page.meta("name", "robots", *products)]
        self._found.nofollow = self._rules.options.robots and says_nofollow(tags, products)
        if self.page:
            record.noindex = says_noindex(tags, products) or None
            self._read_page(self.page, declared, record)
        else:
            self._read_file(url, reply, declared.hrefs, record)
        if self._rules.extracts_text and not record.canonical:
            self._read_canonical(url, declared.canonical, record)

    def _read_canonical(self, url: str, in_header: str | None, record: Record) -> None:
        """The text's metadata also has that of a page that names itself, and that of a file."""
        if self.page:
            href = in_header or self.page.declared.canonical
            named = href and self.page.target_of(href)
        else:
            named = in_header and link_target(in_header, url)
        if named:
            is_itself = self.page or urls.identity(named) == urls.identity(url)
            record.canonical = record.url if is_itself else named

    def _read_file(self, url: str, reply: Reply, header_links: list[str], record: Record) -> None:
        content_type, hrefs = reply.header("content-type"), []
        if self.is_inside:
            hrefs = [*hrefs_in_file(url, reply.body, content_type), *header_links]
            self.links = link_targets(hrefs, url)
        if self._is_wanted_style_sheet(content_type):
            needed = assets.in_style(reply.body.decode(errors="replace"))
            self._read_references(hrefs, needed, url, "utf-8", record)
        elif hrefs:
            self._read_references(hrefs, (), url, "utf-8", record)

    def _read_page(self, page: Page, headers: links.Declared, record: Record) -> None:
        rules = self._rules
        self.links, record.title = page.links, page.title
        if rules.has_credentials:
            self._found.find_unsafe(page)
        record.canonical = page.other_page(headers.canonical, page.declared.canonical)
        record.refresh_to = page.other_page(headers.refresh_to, page.declared.refresh_to)
        if rules.selections:
            record.data = {each.name: page.select(each) for each in rules.selections}
            record.selectors = rules.selectors
        if rules.options.audit and not page.simplified:  # that may have cost it some anchors
            record.anchors = page.anchors()
        if (rules.options.assets or rules.options.audit) and self.is_inside:
            needed = [
                *assets.in_page(page),
                *(assets.loaded_late(page) if rules.options.assets else ()),
            ]
            self._read_references(page.hrefs, needed, page.base, page.encoding, record)

    def _read_references(
        self, links: Iterable[str], needed: Iterable[str], base: str, encoding: str, record: Record
    ) -> None:
        rules, needed = self._rules, list(needed)
        if rules.options.audit:
            written = dict.fromkeys((*links, *needed))
            absolute = filter(None, (urls.parse(href, base, encoding) for href in written))
            record.links = list(dict.fromkeys(urls.split_userinfo(u)[0] for u in absolute))
        anywhere = rules.options.assets or rules.options.external
        too_deep = self._task.depth > rules.options.max_depth + MAX_NESTING
        for url in rules.known.unknown(link_targets(needed, base, encoding)):
            limit = rules.cut_anywhere(url) if anywhere or rules.scope.has_site(url) else "scope"
            if self._found.passes(url, limit or ("depth" if too_deep else "")):
                role = "" if url in self.links and url in rules.scope else "asset"
                self._found.add(Task(url, self._task.depth + 1, self._task.url, role=role))

    def _read_sitemap(self, body: bytes) -> bool:
        """Return whether it listed anything."""
        task = self._task
        sitemap = sitemaps.read_sitemap(body, self._rules.options.max_size)
        if sitemap.pages:
            self._found.counters["sitemaps"] += 1
        if sitemap.sitemaps:
            self._found.counters["sitemap_indexes"] += 1
        if sitemap.cut:
            self._found.counters["cut:sitemap-size"] += sitemap.cut
        self._found.follow(filter(None, (link_target(href, task.url) for href in sitemap.pages)), 1)
        for href, lastmod in sitemap.lastmods.items() if self._rules.options.revisit else ():
            if (page := link_target(href, task.url)) and not self._rules.cut(page):
                self._found.note_lastmod(page, lastmod)
        for url in filter(None, (link_target(href, task.url) for href in sitemap.sitemaps)):
            limit = "depth" if task.sitemap and task.depth >= MAX_NESTING else ""
            if self._found.passes(url, limit or self._rules.cut_anywhere(url)):
                depth = task.depth + 1 if task.sitemap else 1
                self._found.add(Task(url, depth, task.url, sitemap=True))
        return bool(sitemap.pages or sitemap.sitemaps)
