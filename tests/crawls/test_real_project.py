"""A project as people write them gives the same items on two workers as on plain Scrapy."""

import io
import shutil
from urllib.parse import parse_qs

import pytest
from PIL import Image

from tests.support.cluster import read_lines
from tests.support.site import Answer, links, redirect

PRODUCTS = 12
SETTINGS = """
SPIDER_MODULES = ["shop"]
LOG_LEVEL = "INFO"
ROBOTSTXT_OBEY = True
HTTPCACHE_ENABLED = True
HTTPCACHE_POLICY = "scrapy.extensions.httpcache.RFC2616Policy"
ITEM_PIPELINES = {{"scrapy.pipelines.images.ImagesPipeline": 1}}
DOWNLOAD_HANDLERS = {{"http": "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"}}
PLAYWRIGHT_LAUNCH_OPTIONS = {{
    "executable_path": {chromium!r},
    "args": ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
}}
"""
WITH_THE_ADD_ON = """
ADDONS = {"crawler_project.Addon": 0}
SCHEDULER_PERSIST = True
CRAWL_PICKLE = True
CONCURRENT_REQUESTS = 2
"""
SPIDER = """
import scrapy
from itemloaders.processors import MapCompose, TakeFirst
from scrapy.loader import ItemLoader
from scrapy_playwright.page import PageMethod
{import_base}

class Product(scrapy.Item):
    name = scrapy.Field(input_processor=MapCompose(str.strip), output_processor=TakeFirst())
    price = scrapy.Field(input_processor=MapCompose(float), output_processor=TakeFirst())
    image_urls = scrapy.Field()
    images = scrapy.Field()

class Shop(Base):
    name = "shop"

    async def start(self):
        yield scrapy.Request("{origin}/login", self.log_in, dont_filter=True)

    def log_in(self, response):
        form = {{"user": "me", "token": response.css("[name=token]::attr(value)").get()}}
        yield scrapy.FormRequest(response.url, formdata=form, callback=self.listing)

    def listing(self, response):
        yield from response.follow_all(css="a[href*=product]", callback=self.product)
        yield from response.follow_all(css="a[href*=list]", callback=self.listing)

    def product(self, response):
        loader = ItemLoader(Product(), response=response)
        loader.add_css("name", "h1::text")
        loader.add_value("image_urls", response.urljoin(response.css("img::attr(src)").get()))
        methods = [PageMethod("wait_for_selector", "#price")]
        yield scrapy.Request(
            response.url.replace("product", "price"),
            self.price,
            meta={{"playwright": True, "playwright_page_methods": methods}},
            cb_kwargs={{"item": loader.load_item()}},
        )

    def price(self, response, item):
        loader = ItemLoader(item, response=response)
        loader.add_css("price", "#price::text")
        yield loader.load_item()
"""


def picture(number):
    data = io.BytesIO()
    Image.new("RGB", (20, 20), (number * 20, 0, 0)).save(data, "PNG")
    return Answer(data.getvalue(), headers={"Content-Type": "image/png"})


@pytest.fixture
def shop(site):
    def login(hit):
        if hit.method == "GET":
            form = "<form method=post><input type=hidden name=token value=t0k></form>"
            return Answer(form, headers={"Set-Cookie": "csrf=t0k"})
        if hit.headers.get("cookie") == "csrf=" + parse_qs(hit.body.decode())["token"][0]:
            return redirect("/list/0", **{"Set-Cookie": "session=in"})
        return Answer(status=403)

    def for_members(answer):
        return lambda hit: (
            answer if "session=in" in hit.headers.get("cookie", "") else Answer(status=403)
        )

    site.delay = 0.05
    site.pages = {"/login": login, "/robots.txt": "User-agent: *\nDisallow: /image/3"}
    for n in range(PRODUCTS):
        page = f"<h1> Product {n} </h1><img src=/image/{n}>"
        late = f"setTimeout(() => document.body.innerHTML = '<b id=price>{n}.5</b>', 50)"
        site.pages |= {
            f"/list/{n}": for_members(links(f"/product/{n}", f"/list/{(n + 1) % PRODUCTS}")),
            f"/product/{n}": for_members(Answer(page, headers={"Cache-Control": "max-age=600"})),
            f"/price/{n}": f"<body><script>{late}</script>",
            f"/image/{n}": for_members(picture(n)),
        }
    return site


@pytest.mark.parametrize(
    "import_base",
    [
        "from scrapy_redis.spiders import RedisSpider as Base",
        "from crawler_project import SiteSpider as Base",
    ],
    ids=["add-on", "SiteSpider"],
)
def test_login_loaders_images_cache_and_a_browser(cluster, shop, import_base):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium: apt-get install chromium")
    cluster.environment["SCRAPY_SETTINGS_MODULE"] = "theirs"
    del cluster.environment["TMPDIR"]  # too long a path for Chromium's socket

    def write(import_base, more_settings):
        source = SPIDER.format(import_base=import_base, origin=shop.origin)
        (cluster.folder / "shop.py").write_text(source)
        (cluster.folder / "theirs.py").write_text(
            SETTINGS.format(chromium=chromium) + more_settings
        )

    def start(name, folder):
        folder = cluster.folder / folder
        stores = {"IMAGES_STORE": folder / "images", "HTTPCACHE_DIR": folder / "cache"}
        return cluster.start_worker("shop", "-o", f"{name}.jsonl", **stores)

    def items(*names):
        rows = [row for name in names for row in read_lines(cluster.folder / f"{name}.jsonl")]
        return sorted(rows, key=lambda row: row["price"])

    write("from scrapy import Spider as Base", "")
    assert start("plain", "plain").wait() == 0
    expected = items("plain")
    assert [len(item["images"]) for item in expected] == [n != 3 for n in range(PRODUCTS)]

    write(import_base, WITH_THE_ADD_ON)
    shop.log.clear()
    workers = [start(name, "ours") for name in ("one", "two")]
    assert [worker.wait() for worker in workers] == [0, 0]
    assert items("one", "two") == expected
    assert len({record.worker for record in cluster.records("shop")}) == 2
    assert (shop.count("/login"), shop.count("/robots.txt"), shop.count("/image/3")) == (2, 1, 0)
    status = cluster.status("shop")
    assert (status.items, status.failed, status.warnings) == (PRODUCTS, 0, [])
    assert list((cluster.folder / "ours/cache").rglob("response_body"))
