import json

import pytest

from tests.support.cli import NO_RETRIES
from tests.support.feeds import Hook


class Feeds:
    def __init__(self, cli, web):
        self._cli, self._web = cli, web

    def __call__(self, *arguments, exits=0):
        done = self._cli.run("feeds", *arguments, *NO_RETRIES, exits=exits)
        assert "hunter2" not in done.stdout + done.stderr
        return done.stderr if exits else done.stdout

    def listed(self, *more):
        return [json.loads(line) for line in self("list", "--json", *more).splitlines()]

    def poll(self, reply=None, *more, exits=0):
        """With a reply, `/feed` gives that and all feeds are due."""
        if reply:
            self._web.replies["/feed"] = reply
            self._cli.sql("UPDATE feeds SET due_at = 0")
        told = self._cli.run("crawl", "feeds", *NO_RETRIES, *more, exits=exits).stderr
        assert "hunter2" not in told
        return told


@pytest.fixture
def feeds(cli, web):
    return Feeds(cli, web)


@pytest.fixture
def hook(elsewhere):
    return Hook(elsewhere, "/hook")
