"""What a pool is asked to do."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from crawler_project.errors import UsageError, printable


@dataclass(frozen=True)
class Plan:
    redis: str
    # The most requests, crawls and browsers at once.
    concurrency: int = 64
    crawls: int = 64
    browsers: int = 2
    # Subclasses of SiteSpider, each as MODULE:CLASS.
    spiders: tuple[str, ...] = ()
    # The variables that logins may read, each as VARIABLE or VARIABLE=CRAWL.
    login_env: tuple[str, ...] = ()
    # Where the local strategy keeps its queues.
    state: str | None = None
    # Whether to log only what goes wrong.
    is_quiet: bool = False

    def check(self, environment: Mapping[str, str]) -> None:
        for entry in self.login_env:
            if not re.fullmatch(r"\w+(=.+)?", entry):
                raise UsageError("--login-env must look like VARIABLE or VARIABLE=CRAWL.")
            if not environment.get(variable := entry.partition("=")[0]):
                raise UsageError(f"--login-env names {printable(variable)}, which is not set.")

    def variables_of(self, crawl_name: str) -> set[str]:
        entries = (entry.partition("=") for entry in self.login_env)
        return {variable for variable, _, crawl in entries if crawl in ("", crawl_name)}
