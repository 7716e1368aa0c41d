"""The item pipelines, with one more step at their end: staging the item for the commit."""

import io
import logging
from collections import Counter
from typing import Any

from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem
from scrapy.exporters import JsonLinesItemExporter
from scrapy.pipelines import ItemPipelineManager
from scrapy.utils.serialize import ScrapyJSONEncoder

from crawler_project.rules import urls
from crawler_project.worker import compat, config, differences
from crawler_project.worker.context import Cancellable, RequestContext, current_page
from crawler_project.worker.replies import describe
from crawler_project.worker.worker import worker_of

logger = logging.getLogger(__name__)

# For all the items of one page, as JSON.
MAX_ITEMS_SIZE = 32 * 2**20


class ItemProcessor(ItemPipelineManager):
    """The add-on names this in the setting ITEM_PROCESSOR.

    An item is stored as it leaves the last pipeline. If a pipeline raises anything but
    DropItem, the item's page fails.
    """

    def __init__(self, *pipelines: Any, crawler: Crawler) -> None:
        super().__init__(*pipelines, crawler=crawler)
        self._worker = worker_of(crawler)
        self._start_items: Counter[bytes] = Counter()
        self._had_an_item = False

    async def process_item_async(self, item: Any) -> Any:
        context = current_page()
        try:
            if context is None:
                differences.log_start_item(self._worker.crawler)
                return self._store(await super().process_item_async(item), None)
            if not context.cancelled:
                is_record = _is_record(item, context)
                with Cancellable(context):
                    item = await super().process_item_async(item)
                    return item if is_record else self._store(item, context)
        except DropItem:
            raise
        except Exception as error:
            if context:
                context.fail(describe(error))
            else:
                self._worker.keeper.warn("callback-error", f"an item of start: {describe(error)}")
            raise
        raise DropItem("Its page was handed back, and will be fetched again", log_level="DEBUG")

    def _store(self, item: Any, context: RequestContext | None) -> Any:
        if not self._had_an_item:
            self._had_an_item = True
            self._warn_if_items_go_nowhere()
        if item is None or not self._worker.rules.options.keep_items:
            return item
        data = _as_json(item)
        if context is None:  # every worker runs `start`, and its items are stored once
            content = urls.fingerprint(data.decode())
            self._start_items[content] += 1
            key = f"{self._worker.run} {content.hex()} {self._start_items[content]}"
            self._worker.keeper.add_item(key, data)
        elif (size := context.items_size + len(data)) <= MAX_ITEMS_SIZE:
            context.items.append(data)
            context.items_size = size
        else:
            raise ValueError(f"the items of one page are over {MAX_ITEMS_SIZE} bytes as JSON")
        return item

    def _warn_if_items_go_nowhere(self) -> None:
        crawler = self._worker.crawler
        if self.middlewares or compat.Feeds(crawler):
            return
        if not self._worker.rules.options.keep_items:
            why = "the crawl does not keep them (--keep-items)"
        elif not crawler.settings.getbool("SCHEDULER_PERSIST"):
            why = "the crawl is deleted when it is finished (SCHEDULER_PERSIST)"
        else:
            if not crawler.settings.getbool(config.STARTED_BY_RUN):
                logger.info(
                    "Items are kept in Redis. Write them with `crawler export --items FILE`."
                )
            return
        logger.warning("The spider's items go nowhere: there is no feed or pipeline, and %s.", why)


def _is_record(item: Any, context: RequestContext) -> bool:
    """`SiteSpider` yields each record, which is stored as a record and not again as an item."""
    record = context.record
    return (
        record is not None
        and isinstance(item, dict)
        and (item.get("fetched_at"), item.get("worker")) == (record.fetched_at, record.worker)
    )


def _as_json(item: Any) -> bytes:
    """Return the item as a JSON feed would have it, with its fields' serializers applied."""
    line = io.BytesIO()
    JsonLinesItemExporter(line, default=_as_text).export_item(item)
    return line.getvalue().rstrip(b"\n")


def _as_text(value: Any) -> Any:
    """A value that only a pipeline or another feed format knows must not fail its page."""
    try:
        return ScrapyJSONEncoder().default(value)
    except TypeError:
        return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
