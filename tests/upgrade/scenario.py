"""The web that the old stores were made from, and the user who crawled it.

The dumps in `stores/` hold these URLs and bodies, so what `HISTORY` serves must stay as it is.
Nothing listens at the URLs: the test's own server answers for them, as the proxy.
"""

import json
import shutil
from base64 import b64encode
from dataclasses import dataclass, replace
from pathlib import Path

from tests.support.cli import setting
from tests.support.web import Reply

DOCS = "http://127.0.0.11/docs/"
CLUB = "http://127.0.0.12/"
NEWS = "http://127.0.0.13/"
KETTLE, CUPS = "http://127.0.0.14/kettle", "http://127.0.0.14/cups"
BLOG, QUIET = "http://127.0.0.15/blog.xml", "http://127.0.0.15/quiet.xml"
GROCER = "http://127.0.0.16/"
HOOK = "http://127.0.0.17/hook"

LOGIN = "ann:open-sesame"
AUTHORIZATION = f"Basic {b64encode(LOGIN.encode()).decode()}"
NOTIFY = HOOK.replace("http://", "json://bot:hunter2@")
DOCS_OPTIONS = {"select": "main", "ignore": ".clock", "deny": "/drafts/", "max_age": "2d"}
WATCH_LIST = f"url,select,ignore\n{KETTLE},main,.clock\n{CUPS},,nav\n"


@dataclass(frozen=True)
class Edition:
    """What the web says at one time. `noise` shows only where it must not count."""

    noise: int = 1
    tea: int = 10
    dues: int = 20
    issue: int = 30
    kettle: int = 40
    cups: int = 50
    rice: int = 60
    has_retired_page: bool = True
    posts: tuple[str, ...] = ("first",)

    def then(self, **edits):
        return replace(self, noise=self.noise + 1, **edits)


_FIRST = Edition()
_SECOND = _FIRST.then(tea=11, issue=31, kettle=41, rice=61, posts=("sent", "first"))
LAST = _SECOND.then(tea=12, dues=21, cups=51, has_retired_page=False, posts=("unsent", "sent", "first"))
HISTORY = (_FIRST, _SECOND, LAST)


def html(*lines, links=(), nav="", clock=""):
    text = "".join(f"<p>{line}</p>" for line in lines)
    anchors = "".join(f'<a href="{link}">more</a>' for link in links)
    main = f'<main>{text}{anchors}<div class="clock">{clock}</div></main>'
    return Reply(f"<!doctype html><meta charset=utf-8><title>Page</title><nav>{nav}</nav>{main}")


def tea_page(edition):
    return html(f"Thé costs {edition.tea}", nav=edition.noise, clock=edition.noise)


def _xml(body):
    return Reply(body, headers={"Content-Type": "application/xml"})


def _feed(title, posts, noise):
    items = "".join(f"<item><guid>urn:{post}</guid><title>{post}</title></item>" for post in posts)
    return _xml(f'<rss version="2.0"><!-- {noise} --><channel><title>{title}</title>{items}</channel></rss>')


def _docs(edition):
    unlinked = f"<url><loc>{DOCS}unlinked</loc><lastmod>2020-01-01</lastmod></url>"
    return {
        DOCS: html("Welcome", links=["tea", "old", "retired", "drafts/one"], nav=edition.noise),
        DOCS + "tea": tea_page(edition),
        DOCS + "old": Reply(status=301, headers={"Location": DOCS + "tea"}),
        DOCS + "retired": html("Soon gone") if edition.has_retired_page else Reply(status=410),
        DOCS + "unlinked": html("Only in the sitemap"),
        DOCS.replace("docs/", "sitemap.xml"): _xml(
            f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{unlinked}</urlset>'
        ),
    }


def _behind_the_password(reply):
    return lambda seen: reply if seen.headers["Authorization"] == AUTHORIZATION else Reply(status=401)


def _replies(edition):
    return _docs(edition) | {
        CLUB: _behind_the_password(html(f"Dues are {edition.dues}")),
        NEWS: html(f"Issue {edition.issue}"),
        KETTLE: html(f"A kettle costs {edition.kettle}", nav=edition.noise, clock=edition.noise),
        CUPS: html(f"Cups cost {edition.cups}", nav=edition.noise),
        BLOG: _feed("Blog", edition.posts, edition.noise),
        QUIET: _feed("Quiet", ["only"], edition.noise),
        GROCER: html("Products", links=["rice", "salt"]),
        GROCER + "rice": html("rice", edition.rice),
        GROCER + "salt": html("salt", 70),
    }


class Scenario:
    """One user's commands, with `web` as the proxy. `cli` must already name its store."""

    def __init__(self, cli, web):
        self.cli, self.web = cli, web
        self.hook_is_down = False
        self._messages = []
        self.watch_list = cli.folder / "watch.csv"
        self.watch_list.write_text(WATCH_LIST)
        cli.env["http_proxy"] = web.origin
        self._grocer = type(cli)(shutil.copytree(Path(__file__).with_name("project"), cli.folder / "grocer"))
        self._grocer.env = {"CRAWL_DB": str(cli.store)} | cli.env

    def publish(self, edition):
        self.web.replies = _replies(edition) | {HOOK: self._take_message}

    def messages(self):
        """The messages that the webhook accepted since the last call."""
        messages, self._messages = self._messages, []
        return messages

    def rows(self, *arguments):
        """What a command prints with `--json`."""
        return json_lines(self.cli.run(*arguments, "--json").stdout)

    def poll_feeds(self, exits=0):
        self.cli.run("feeds", "refresh")
        self.cli.run("crawl", "feeds", exits=exits)

    def run_spider(self, max_age=0):
        """The products that the spider delivers."""
        options = ["-a", f"home={GROCER}", "-o", "-:jsonl", *setting(CRAWL_MAX_AGE=max_age)]
        return sorted(
            item["product"] for item in json_lines(self._grocer.run("crawl", "grocer", *options).stdout)
        )

    def _take_message(self, seen):
        if self.hook_is_down:
            return Reply(status=500)
        self._messages.append(json.loads(seen.body))
        return Reply()


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]
