"""The options of a crawl that `WebCrawler` cannot honour."""

from crawler_project.errors import UsageError
from crawler_project.options import Options


def refuse_for_threads(options: Options) -> None:
    for name in ("cookies", "login", "login_field"):
        if getattr(options, name):
            raise UsageError(
                f"WebCrawler cannot keep a session, so it refuses the option {name}. "
                "Use `crawler run`, or pass a Cookie with header=."
            )
    if options.revisit:
        raise UsageError(
            "WebCrawler.crawl returns when the crawl is finished, so it refuses the option "
            "revisit. Use `crawler run`."
        )
    if options.render != "never":
        raise UsageError(
            "WebCrawler has no browser, so it refuses the option render. Use `crawler run`."
        )
