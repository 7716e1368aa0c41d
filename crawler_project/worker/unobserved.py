"""Work that the plain `site` spider skips, because no code of a user's could observe it."""

from scrapy import Spider
from scrapy.settings import BaseSettings

from crawler_project.worker import config


def skip_needless_work(spider: Spider, settings: BaseSettings) -> None:
    import os

    if os.environ.get("UNOBS"):
        settings.set(config.UNOBSERVED, True, "addon")
