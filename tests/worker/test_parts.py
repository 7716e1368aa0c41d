import collections
import datetime
import decimal
import enum
import json

import pytest
import scrapy
from scrapy.http import HtmlResponse, JsonRequest, Response
from scrapy.utils.test import get_crawler

from crawler_project import LinkExtractor
from crawler_project.model.task import Task
from crawler_project.worker.dupefilter import DupeFilter
from crawler_project.worker.requests import RequestCodec
from crawler_project.worker.values import Unpackable, from_json


class Colour(enum.Enum):
    RED = "r"


class Product(scrapy.Item):
    name = scrapy.Field()


Point = collections.namedtuple("Point", "x y")


class Shop(scrapy.Spider):
    name = "shop"

    def detail(self, response):
        pass


def test_request_comes_back_whole():
    spider = Shop()
    values = [
        b"\xff",
        (1, [2.5]),
        {1: None},
        {"$type": "x"},
        frozenset("a"),
        Colour.RED,
        Point(1, 2),
    ]
    values += [Product(name="é"), decimal.Decimal("1.10"), datetime.date(2001, 2, 3)]
    request = JsonRequest(
        "http://a.test/",
        spider.detail,
        data={"a": 1},
        cookies={"c": "1"},
        priority=-3,
        cb_kwargs={"v": values},
    )
    codec, task = RequestCodec(spider), Task(request.url)
    task.request = json.loads(json.dumps(codec.pack(request, task, {})))
    back = codec.unpack(task)
    assert back.meta.pop("depth") == 0
    assert back.to_dict(spider=spider) == request.to_dict(spider=spider)
    assert list(map(type, back.cb_kwargs["v"])) == list(map(type, values))


def test_what_cannot_be_packed_is_named():
    loop = []
    loop.append(loop)
    for arguments, said in [
        ({"meta": {"a": {"b": object()}}}, r"meta\['a'\]\['b'\] is a builtins.object"),
        ({"meta": {"a": loop}}, "contains itself"),
        ({"callback": lambda _: None}, "callback .*lambda.* is not a method of the spider"),
    ]:
        with pytest.raises(Unpackable, match=said):
            request = scrapy.Request("http://a.test/", **arguments)
            RequestCodec(Shop()).pack(request, Task(request.url), {})


@pytest.mark.parametrize("path", ["subprocess:Popen", "this:anything"])
def test_stored_data_makes_only_items_and_imports_nothing(path):
    with pytest.raises(ValueError, match=r"not an item class|has no class"):
        from_json({"$type": path, "value": []})


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({}, ["a.test/one", "a.test/two", "www.b.test/"]),
        ({"allow": "/(one|two)", "deny": ["two"]}, ["a.test/one"]),
        ({"allow_domains": "b.test"}, ["www.b.test/"]),
        ({"deny_domains": ["b.test"], "restrict_css": "main"}, ["a.test/two"]),
    ],
)
def test_link_extractor_outside_a_crawl(arguments, found):
    html = b"<a href=one></a><main><a href=two></a><a href=//www.b.test></a></main>"
    links = LinkExtractor(**arguments).extract_links(HtmlResponse("http://a.test/", body=html))
    assert [link.url for link in links] == ["http://" + url for url in found]


def test_links_have_scrapys_fields():
    response = HtmlResponse("http://a.test/", body=b'<a href="one#x" rel=nofollow>One</a>')
    assert LinkExtractor().extract_links(response) == [
        scrapy.link.Link("http://a.test/one", "One", "x", True)
    ]
    assert LinkExtractor().extract_links(Response("http://a.test/", body=b"%PDF")) == []


def test_dupefilter_works_with_any_scheduler(redis_server):
    crawler = get_crawler(Shop, {"REDIS_URL": redis_server.url, "TWISTED_REACTOR_ENABLED": False})
    crawler.spider = Shop.from_crawler(crawler)
    first, second = DupeFilter.from_crawler(crawler), DupeFilter.from_crawler(crawler)
    request = scrapy.Request("http://a.test/?a=1&b=2")
    assert not first.request_seen(request)
    first.close()
    assert second.request_seen(request.replace(url="http://a.test/?b=2&a=1"))
