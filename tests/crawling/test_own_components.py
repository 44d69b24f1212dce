"""A user's own spiders and pipelines inside this project."""

import pytest

from tests.support.cli import setting
from tests.support.web import branching, page, robots

OWN_CODE = """
import asyncio
import scrapy
from scrapy.exceptions import DropItem

class Walker(scrapy.Spider):
    name = "walker"

    async def start(self):
        for path in self.paths.split(","):
            yield scrapy.Request(self.home + path)

    def parse(self, response):
        yield {"source": response.url, "links": [response.urljoin("linked#part")]}
        yield {"url": response.url, "status_code": response.status, "size": len(response.body)}
        yield {"title": "any other item passes by"}

class Dropper:
    def process_item(self, item):
        if item.get("url", "").endswith("/1"):
            raise DropItem("unwanted")
        return item

class Copier:
    def process_item(self, item):
        return item.copy()

class ToDict:
    async def process_item(self, item):
        await asyncio.sleep(0)
        return dict(item)

class Renamer:
    def process_item(self, item):
        return {f"page_{name}": value for name, value in item.items()}

class SlowLinks:
    async def process_item(self, item):
        await asyncio.sleep(0.05 if "links" in item else 0)
        return item

class Slow:
    lock = asyncio.Lock()

    async def process_item(self, item):
        async with self.lock:
            await asyncio.sleep(0.005)
        return item

class DeepCopier:
    async def process_spider_output(self, response, result):
        async for item in result:
            yield item.deepcopy()

class Crasher:
    def process_item(self, item):
        if item.get("url", "").endswith("/1"):
            raise KeyError("a bug")
        return item
"""


@pytest.fixture(autouse=True)
def own_code(cli):
    (cli.folder / "own.py").write_text(OWN_CODE)


def test_an_own_spider_skips_fresh_pages_and_obeys_robots_txt(cli, web):
    web.replies = {"/a": page(), "/b": page(), "/robots.txt": robots("Disallow: /no")}
    forbidden = [f"no{number}" for number in range(12)]

    def walk(*paths):
        options = ["-a", f"home={web.home}", "-a", f"paths={','.join(paths)}", "-L", "INFO"]
        return cli.run("crawl", "walker", *options, *setting(SPIDER_MODULES="own")).stderr

    walk("a", "a", *forbidden)
    assert web.paths() == ["/a"]
    assert cli.cell(web / "linked", "mtime") is None
    assert "'freshness/skipped': 1" in walk("a", "b")
    assert web.paths() == ["/b"]
    cli.let_pass("1 day")
    walk("a")
    assert web.paths() == ["/a"]


@pytest.mark.parametrize(("pipeline", "exit_code"), [("own.Dropper", 0), ("own.Crasher", 1)])
def test_a_page_that_never_reaches_the_store_stays_due(cli, web, pipeline, exit_code):
    web.replies = branching(7)
    pipelines = f'{{"{pipeline}": 1, "crawlproj.pipelines.StorePipeline": 100}}'
    process = cli.start("crawl", "site", "-a", f"url={web.home}", *setting(ITEM_PIPELINES=pipelines))
    process.communicate(timeout=60)
    assert process.returncode == exit_code
    assert web.paths() == ["/", "/1", "/2", "/3"]
    cli.crawl(web.home)
    assert web.paths() == ["/1", "/4", "/5", "/6"]


@pytest.mark.parametrize("pipeline", ["Copier", "ToDict", "Renamer"])
def test_a_pipeline_ahead_of_ours_may_replace_the_item(cli, web, pipeline):
    web.replies = branching(5)
    ahead = setting(ITEM_PIPELINES=f'{{"own.{pipeline}": 1, "crawlproj.pipelines.StorePipeline": 100}}')
    assert "5 new" in cli.crawl(web.home, *ahead)
    web.replies["/4"] = page(text="edited")
    assert "4 not modified" in cli.crawl(web.home, *ahead, max_age=0)
    assert "+edited" in cli.run("diff", web / "4").stdout


def test_links_that_a_slow_pipeline_holds_up_are_still_followed(cli, web):
    web.replies = branching(7)
    ahead = '{"own.SlowLinks": 1, "crawlproj.pipelines.StorePipeline": 100}'
    cli.crawl(web.home, *setting(ITEM_PIPELINES=ahead, CONCURRENT_ITEMS=10))
    assert web.paths() == sorted(web.replies)


def test_a_spider_middleware_may_copy_the_items(cli, web):
    web.replies = branching(7)
    assert "7 new" in cli.crawl(web.home, *setting(SPIDER_MIDDLEWARES='{"own.DeepCopier": 1}'))


def test_a_slow_pipeline_holds_the_crawl_back(cli, web):
    web.replies, web.otherwise = {"/": page(*map(str, range(2000)))}, page()
    ahead = '{"own.Slow": 1, "crawlproj.pipelines.StorePipeline": 100}'
    process = cli.start("crawl", "site", "-a", f"url={web.home}", *setting(ITEM_PIPELINES=ahead))
    web.await_requests(300)
    process.kill()
    ((stored,),) = cli.sql("SELECT count(*) FROM copies")
    assert len(web.log) - stored < 200
