"""Keeps one site's credentials from the next site that is crawled under the same name."""

import json
import logging
import secrets
from collections.abc import Iterable

from crawler_project.errors import UsageError
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.session import SharedSession
from crawler_project.options import Options
from crawler_project.rules import urls
from crawler_project.rules.cookies import jar_key
from crawler_project.rules.scope import Scope, credentials_in

logger = logging.getLogger(__name__)


class HeaderGuard:
    """Make one before a command stores its options, and tell it of each seed before that is added.

    If the crawl has been finished, its headers are *bound* to the hosts that it had seeded. The
    option then holds only for the hosts of later seeds. `given` is the command's own `--header`,
    and `first_seeds` are some of its seeds. A finished crawl also loses what `--cookies` had
    for other sites, unless the caller has given them just now.
    """

    def __init__(
        self,
        crawl: Crawl,
        given: tuple[str, ...] | None = None,
        first_seeds: Iterable[str] = (),
        gives_cookies: bool = False,
    ) -> None:
        self._crawl = crawl
        self._is_given = given is not None
        options = crawl.options()
        if options.cookies and not gives_cookies and crawl.has_been_finished(options.max_pages):
            drop_other_sites_cookies(crawl)
        # The scope as it was, for as long as a new host could get credentials that are not its.
        self._scope: Scope | None = None
        if (credentials_in(options.header) or given) and crawl.has_been_finished(options.max_pages):
            self._scope = scope = Scope(options.scope, crawl.scope_entries())
            if given is not None:
                others = scope.unbound_hosts() - {urls.host_of(url) for url in first_seeds}
                if others and given != options.header:
                    scope.add(self._bind(options))
                crawl.home.run("set", "was_finished", "")

    def before_seeding(self, seeds: Iterable[str]) -> None:
        if (scope := self._scope) is None:
            return
        if self._is_given:
            hosts = {urls.host_of(url) for url in seeds if scope.bound_headers(url) is not None}
            mark = secrets.token_hex(4)  # an entry that is stored already would be left out
            self._crawl.widen_scope(f"unbind {host} {mark}" for host in hosts)
        elif not all(scope.has_seed_on(urls.host_of(url)) for url in seeds):
            self._scope, options = None, self._crawl.options()
            if scope.unbound_hosts():
                self._bind(options)
                credentials = credentials_in(options.header)
                self._crawl.configure(
                    {"header": [h for h in options.header if h not in credentials]}
                )
                logger.warning(
                    "The crawl was finished, so its --header is not sent to the hosts of these "
                    "seeds. To send it there, give it again with them."
                )

    def _bind(self, options: Options) -> str:
        entry = f"bind {secrets.token_hex(4)} {json.dumps(options.header)}"
        self._crawl.widen_scope([entry])
        return entry


def check_has_one_site(crawl: Crawl, given: tuple[str, ...]) -> None:
    """Refuse credentials that come without seeds, if it is in doubt whose they are."""
    if credentials_in(given) and Scope("host", crawl.scope_entries()).has_bound_hosts:
        raise UsageError(
            f"The sites of the crawl {crawl.name!r} have headers of their own. "
            "Say which site --header is for: give its URL in the same `run` or `seed`."
        )


def drop_other_sites_cookies(crawl: Crawl) -> bool:
    """Keep of `--cookies` what is for the seeds so far. Return whether there is any."""
    options = crawl.options()
    hosts = Scope(options.scope, crawl.scope_entries()).seeded_hosts()
    roots = [f"http://{host}/" for host in hosts] + [options.login] * bool(options.login)
    return SharedSession(crawl.home).keep_only(set(map(jar_key, roots)))
