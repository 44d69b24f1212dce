"""A seeded storm of edits, bad days, kills and long stops. What is told and exported must be the truth."""

import json
import random
import re
import signal

import pytest

from tests.support.cli import NO_RETRIES, site_command
from tests.support.shop import content_of, shop_page
from tests.support.web import Reply, moved, page

NAMES = [f"tea{number}" for number in range(16)]
BAD_DAYS = [
    Reply("<h1>Back soon</h1>"),
    Reply("no", 404),
    Reply("no", 403),
    Reply("wait", 202),
    moved("/", 302),
]


class Storm:
    def __init__(self, cli, web, target, seed):
        self.cli, self.web, self.chance = cli, web, random.Random(seed)
        self.command = site_command(web.home, *NO_RETRIES, max_age=0, notify=target)
        self.prices = dict.fromkeys(NAMES, 100)
        self.truth, self.day = [], 0

    def publish(self):
        self.day += 1
        self.web.replies = {"/": page(*NAMES)} | {
            f"/{name}": Reply(
                shop_page(name, content=f"{content_of(name)}<p>{price} coins", footer=f"© {self.day} May"),
                seconds=0.02,
            )
            for name, price in self.prices.items()
        }

    def edit(self):
        for name in self.chance.sample(sorted(self.prices), 2):
            self.prices[name] += 1
            self.truth.append(f"changed {self.web / name}")
        if self.chance.random() < 0.3:
            name = self.chance.choice(
                [name for name in self.prices if f"changed {self.web / name}" not in self.truth[-2:]]
            )
            del self.prices[name]
            self.truth.append(f"gone {self.web / name}")
        self.publish()

    def crawl(self):
        self.cli.start(*self.command).communicate()

    def crawl_in_full(self):
        """A round that was cut off would be carried on, and not begun again."""
        self.cli.sql("UPDATE runs SET seen_at = seen_at - 7200")
        self.cli.run(*self.command)

    def start_crawling(self):
        self.web.requests()
        process = self.cli.start(*self.command)
        self.web.await_requests(self.chance.randint(3, 12))
        return process

    def kill(self):
        process = self.start_crawling()
        process.kill()
        process.wait()

    def bad_day(self):
        reply = self.chance.choice(BAD_DAYS)
        self.web.replies |= {f"/{name}": reply for name in self.prices}
        self.chance.choice([self.crawl, self.kill])()
        self.publish()

    def long_stop(self):
        """The others give a worker up that has been silent for a minute."""
        process = self.start_crawling()
        self.cli.suspend(process)
        self.cli.sql("DELETE FROM claims")
        self.cli.sql("DELETE FROM workers")
        self.crawl_in_full()
        self.edit()
        self.crawl_in_full()
        process.send_signal(signal.SIGCONT)
        process.communicate()


@pytest.mark.parametrize("seed", [1, 2])
def test_the_log_cursors_digests_and_export_are_the_truth(cli, web, elsewhere, location, seed):
    elsewhere.otherwise = Reply()
    storm, read = Storm(cli, web, elsewhere.home.replace("http", "json"), seed), ""
    storm.publish()
    storm.crawl()
    for trouble in storm.chance.sample([storm.kill, storm.long_stop, storm.bad_day, storm.bad_day], 4):
        storm.edit()
        trouble()
        read += cli.run("changes", "--cursor", "reader").stdout
        storm.crawl_in_full()
    read += cli.run("changes", "--cursor", "reader").stdout
    digests = "\n".join(json.loads(seen.body)["message"] for seen in elsewhere.requests())
    for told in (read, cli.run("changes", "--since", "1d").stdout, digests):
        found = re.findall(r"\b(changed|gone|moved|broken|back)\s(http\S+)", told)
        assert sorted(map(" ".join, found)) == sorted(storm.truth)
    rows = map(json.loads, cli.run("export", "--format", "jsonl", "-").stdout.splitlines())
    exported = {row["url"]: row["text"].splitlines()[-1] for row in rows if row["url"] != web.home}
    assert exported == {web / name: f"{price} coins" for name, price in storm.prices.items()}
