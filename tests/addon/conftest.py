import json
import shutil
from pathlib import Path

import pytest

from tests.support.cli import setting
from tests.support.web import Reply


@pytest.fixture(autouse=True)
def another_project(cli):
    shutil.copytree(Path(__file__).with_name("project"), cli.folder, dirs_exist_ok=True)


class Script:
    def __init__(self, cli, web):
        self._cli, self._web = cli, web
        self.log = ""
        self.settings = {}

    def publish(self, path, *entries, **headers):
        self._web.replies[path] = Reply(json.dumps(entries), headers={"Content-Type": "text/json"} | headers)

    def run(self, fault="", exits=0, to="out.jsonl", **settings):
        """Returns the exported items."""
        out = self._cli.folder / "out.jsonl"
        out.write_text("")
        self._cli.env["FAULT"] = fault
        options = setting(ITEM_PIPELINES='{"bookshop.scripted.Pipeline": 1}', **self.settings | settings)
        self._cli.run(
            "crawl",
            "scripted",
            "-a",
            f"home={self._web.home}",
            "-o",
            to,
            "--logfile",
            "log",
            *options,
            exits=exits,
        )
        log = self._cli.folder / "log"
        self.log = log.read_text()
        log.unlink()
        return sorted(map(json.loads, out.read_text().splitlines()), key=str)

    def delivered(self, fault="", **settings):
        return [item["id"] for item in self.run(fault, CRAWL_EMIT="changed", **settings)]

    def asked(self):
        return sorted(f"{seen.path} {seen.status}" for seen in self._web.requests())

    def json(self, *arguments):
        return [json.loads(line) for line in self._cli.run(*arguments, "--json").stdout.splitlines()]

    def changes(self, *more):
        rows = self.json("changes", "--spider", "scripted", *more)
        return sorted(f"{row['kind']} {row['result']['id']}" for row in rows)

    def results(self):
        return sorted(row["result"]["id"] for row in self.json("results", "scripted"))


@pytest.fixture
def script(cli, web):
    return Script(cli, web)
