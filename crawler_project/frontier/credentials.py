"""Keeps one site's `--header` from the next site that is crawled under the same name."""

import json
import logging
import secrets
from collections.abc import Iterable

from crawler_project.frontier.crawl import Crawl
from crawler_project.options import Options
from crawler_project.rules import urls
from crawler_project.rules.scope import Scope

logger = logging.getLogger(__name__)

# Any other header may be a credential.
_HARMLESS = ("accept", "cache-control:", "dnt:", "from:", "pragma:", "user-agent:")


class HeaderGuard:
    """Make one before a command stores its options, and tell it of each seed before that is added.

    If the crawl has been finished, its headers are *bound* to the hosts that it had seeded. The
    option then holds only for the hosts of later seeds. `gives_headers` says that the command
    sets that option itself.
    """

    def __init__(self, crawl: Crawl, gives_headers: bool = False) -> None:
        self._crawl = crawl
        self._gives_headers = gives_headers
        options = crawl.options()
        # The scope as it was, for as long as a new host would get credentials that are not its.
        self._scope: Scope | None = None
        if (_credentials(options) or gives_headers) and crawl.has_been_finished(options.max_pages):
            self._scope = Scope(options.scope, crawl.scope_entries())
            if gives_headers:
                self._bind(options)
                crawl.home.run("set", "was_finished", "")

    def before_seeding(self, seeds: Iterable[str]) -> None:
        if (scope := self._scope) is None:
            return
        hosts = {urls.host_of(url) for url in seeds}
        if self._gives_headers:
            mark = secrets.token_hex(4)  # an entry that is stored already would be left out
            self._crawl.widen_scope(f"unbind {h} {mark}" for h in hosts if scope.has_seed_on(h))
        elif scope.has_unbound_hosts and not all(map(scope.has_seed_on, hosts)):
            options = self._crawl.options()
            self._bind(options)
            harmless = [line for line in options.header if line not in _credentials(options)]
            self._crawl.configure({"header": harmless})
            self._scope = None
            logger.warning(
                "The crawl was finished, so its --header is not sent to the hosts of these seeds. "
                "To send it there, give it again with them."
            )

    def _bind(self, options: Options) -> None:
        self._crawl.widen_scope([f"bind {secrets.token_hex(4)} {json.dumps(options.header)}"])


def _credentials(options: Options) -> list[str]:
    return [line for line in options.header if not line.lower().startswith(_HARMLESS)]
