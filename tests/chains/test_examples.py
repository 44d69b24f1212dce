"""The manual's examples and the bundled chain, against the bundled shop."""

import json
import re
import runpy
import shlex
import subprocess
import sys

import pytest

from examples.shop.pages import OPINIONS, PRICES
from tests.support import ROOT

MANUAL = (ROOT / "docs" / "chains.md").read_text()
SESSIONS = re.findall(r"```console\n\$ scrapy (.*?)\n(?!    )(?:\$ cat (\S+)\n)?(.*?)```", MANUAL, re.S)
FILES = dict(re.findall(r"```(?:python|text)\n# (\S+)\n(.*?)```", MANUAL, re.S))


@pytest.fixture(scope="module")
def at_shop():
    """Puts the running shop's address in a text."""
    command = [sys.executable, "-m", "examples.shop", "0"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        home = server.stdout.readline().strip()
        yield lambda text: text.replace("http://127.0.0.1:8000/", home)
        server.terminate()


@pytest.fixture(autouse=True)
def _files(cli, at_shop):
    for name, source in FILES.items():
        (cli.folder / name).write_text(at_shop(source))


@pytest.mark.parametrize(("command", "file", "shown"), SESSIONS, ids=range(len(SESSIONS)))
def test_a_command_in_the_manual(cli, at_shop, command, file, shown):
    is_refused = shown.startswith("Error")
    done = cli.run(*shlex.split(at_shop(command)), exits=2 if is_refused else 0)
    written = (cli.folder / file).read_text() if file else done.stdout
    assert (done.stderr if is_refused else written) == (shown if is_refused else at_shop(shown))


def test_the_python_in_the_manual(cli):
    runpy.run_path(cli.folder / "prices.py")["test_discount"]()
    subprocess.run([sys.executable, "names.py"], cwd=cli.folder, env=cli.env, check=True)
    assert (cli.folder / "names.txt").read_text().split() == list(PRICES)


def test_the_shop(cli, at_shop):
    cli.run("launch", at_shop((ROOT / "examples" / "shop" / "shop.chain").read_text()))
    products, reviews = (
        list(map(json.loads, (cli.folder / name).read_text().splitlines()))
        for name in ("products.jsonl", "reviews.jsonl")
    )
    assert {product["tea"]: float(product["price"]) for product in products} == PRICES
    assert sorted((review["tea"], review["text"]) for review in reviews) == sorted(
        (tea, opinion) for tea in PRICES for opinion in OPINIONS
    )
