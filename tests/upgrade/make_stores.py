"""The script that made `stores/`: `python -m tests.upgrade.make_stores CHECKOUT`.

CHECKOUT holds release 0.1.0 (commit d276414). The dumps stand for stores that users have, so never
make them with later code.
"""

import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.postgresql import Postgresql
from tests.support.cli import Cli
from tests.support.web import Web
from tests.upgrade import dumps
from tests.upgrade.scenario import (
    BLOG,
    CLUB,
    DOCS,
    DOCS_OPTIONS,
    HISTORY,
    LOGIN,
    NEWS,
    NOTIFY,
    QUIET,
    Scenario,
)


class ReleasedCli(Cli):
    """A command line that starts a new interpreter each time, as a fork would run today's code."""

    def run(self, *arguments, exits=0):
        return self.finish(self.start(*arguments), exits)


def begin(user):
    user.cli.crawl(DOCS, **DOCS_OPTIONS)
    user.cli.crawl(CLUB.replace("://", f"://{LOGIN}@"))
    user.cli.crawl(NEWS, notify=NOTIFY)
    user.cli.crawl(urls=user.watch_list, max_age="6h")
    user.cli.run("feeds", "add", BLOG, "--every", "15m", "--notify", NOTIFY)
    user.cli.run("feeds", "add", QUIET, "--title", "My own title")
    user.poll_feeds()
    assert user.run_spider() == ["rice", "salt"]


def catch_up(user):
    """A round in which all is read and delivered."""
    user.cli.crawl(max_age=0)
    user.poll_feeds()
    assert [message["title"] for message in user.messages()] == [f"1 changed: {NEWS}", "sent"]
    assert user.run_spider() == ["rice"]
    assert user.rows("changes", "--cursor", "reader")


def fall_behind(user):
    """A round that leaves unread changes and an unsent message."""
    user.hook_is_down = True
    user.poll_feeds(exits=3)
    assert user.run_spider() == []
    user.cli.crawl(max_age=0)


def make_store(checkout, server_url=None):
    with TemporaryDirectory() as folder, closing(ReleasedCli(Path(folder))) as cli, Web("127.0.0.1") as web:
        cli.env |= {"PYTHONPATH": str(checkout), "CRAWL_DB": server_url or str(cli.store)}
        user = Scenario(cli, web)
        for edition, act in zip(HISTORY, (begin, catch_up, fall_behind), strict=True):
            user.publish(edition)
            act(user)
        dumps.save(cli.env["CRAWL_DB"], folder)


def main():
    if len(sys.argv) != 2 or not Path(sys.argv[1], "crawlproj", "__main__.py").exists():
        sys.exit(__doc__)
    checkout = Path(sys.argv[1]).resolve()
    make_store(checkout)
    with closing(Postgresql()) as server:
        make_store(checkout, server.new_store())


if __name__ == "__main__":
    main()
