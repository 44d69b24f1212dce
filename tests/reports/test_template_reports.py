"""What the commands show of a site's template."""

import json

import pytest

from tests.support.cli import site_command
from tests.support.shop import NAMES, content_of, shop, shop_page
from tests.support.web import Reply, page


def publish(web, pages):
    web.replies = {"/": page(*pages)} | {f"/{name}": Reply(html) for name, html in pages.items()}


def release():
    footer = "© Kettle, closed in June"
    content = content_of("tea5").replace("In stock", "Sold out")
    return shop(footer=footer) | {"tea5": shop_page("tea5", content=content, footer=footer)}


def test_what_was_learned_is_shown_and_used_everywhere(cli, web):
    publish(web, shop())
    cli.crawl(web.home)
    assert "Its template is div.t, div.b, div.r." in cli.run("status").stdout
    cli.run("export", "pages/")
    (file,) = (cli.folder / "pages").rglob("tea1.md")
    exported = map(json.loads, cli.run("export", "--format", "jsonl", "-").stdout.splitlines())
    text = next(row["text"] for row in exported if row["url"] == web / "tea1")
    for shown in (cli.run("show", web / "tea1", "--text").stdout, file.read_text(), text):
        assert ("In stock" in shown, "Ring us" in shown) == (True, False)

    publish(web, release())
    assert "1 changed, 0 gone, 1 to the template" in cli.crawl(web.home, max_age=0, workers=2)
    first, second = (line.split("\t") for line in cli.run("changes").stdout.splitlines())
    assert first[1:4] == ["changed", web / "tea5", "[-In stock-]{+Sold out+}"]
    assert (second[1], second[3]) == ("template", "12 pages: © Kettle, [-built on 3 May-]{+closed in June+}")
    assert "1 written, 12 unchanged" in cli.run("export", "pages/").stderr


@pytest.mark.parametrize("requests", [6, len(NAMES) + 3])
def test_a_kill_loses_and_doubles_no_verdict(cli, web, location, requests):
    publish(web, shop())
    cli.crawl(web.home)
    cli.run("changes", "--cursor", "reader")
    publish(web, release())
    web.requests()
    process = cli.start(*site_command(web.home, max_age=0))
    web.await_requests(requests)
    process.kill()
    told = cli.run("changes", "--cursor", "reader").stdout
    cli.crawl(web.home, max_age=0)
    told += cli.run("changes", "--cursor", "reader").stdout
    assert [line.split("\t")[1] for line in told.splitlines()] == ["changed", "template"]


def test_a_new_footer_has_no_page_converted_again_but_new_markup_has(cli, web, location):
    def crawl(day, **pages):
        footer = f"© Kettle, built on {day} May"
        changed = {name: shop_page(name, footer=footer, **parts) for name, parts in pages.items()}
        publish(web, shop(footer=footer) | changed)
        return cli.crawl(web.home, max_age=0)

    def export():
        summary = cli.run("export", "pages/").stderr
        return summary, set(cli.sql("SELECT url, source FROM replica_pages"))

    crawl(3)
    _, before = export()
    bold = {"content": content_of("tea1").replace("In stock", "<b>In stock</b>")}
    assert "0 changed, 0 gone, 1 to the template" in crawl(4, tea1=bold)
    crawl(5, tea1=bold, tea2={"version": "1.1"})
    summary, after = export()
    assert "2 written, 11 unchanged" in summary
    assert {url for url, _ in after - before} == {web / "tea1", web / "tea2"}
