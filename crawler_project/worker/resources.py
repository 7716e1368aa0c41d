"""What a process has only one of, however many crawls it works on."""

import ssl
from dataclasses import dataclass, field
from functools import cached_property

from crawler_project.fetch.budget import Budget
from crawler_project.fetch.sockets import Connections
from crawler_project.processing.extractor import Extractor


@dataclass
class Resources:
    """None of these keeps anything of a page, so no cookie or credential can pass through them."""

    extractor: Extractor = field(default_factory=Extractor)
    budget: Budget = field(default_factory=Budget)
    # By their settings. Python resumes no TLS session unless it is asked to.
    tls_contexts: dict[object, ssl.SSLContext] = field(default_factory=dict)

    @cached_property
    def connections(self) -> Connections:
        """Only the count of idle connections. Each crawl's client has its own connections."""
        return Connections(clients=1)

    def close(self) -> None:
        self.extractor.close()
