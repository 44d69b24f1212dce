"""Real sites behind nginx, with wget as the judge of what they hold."""

import json
import random
import re
import shutil
import subprocess
from urllib.parse import unquote

import pytest

from benchmarks import manuals
from tests.support import require


@pytest.mark.parametrize("name", manuals.MANUALS)
def test_a_real_manual(cli, tmp_path, name):
    require(manuals.are_installed() and shutil.which("wget"), f"wget {manuals.PACKAGES}")
    with manuals.serve(manuals.MANUALS[name], tmp_path) as manual:
        wget = ["wget", "-q", "-r", "-l", "inf", "--no-proxy", "--delete-after", manual.url]
        subprocess.run(wget, cwd=tmp_path, check=False)
        pages = {
            unquote(path)
            for status, path in manual.take_requests()
            if status == 200 and path.endswith(".html")
        }

        cli.crawl(manual.url)
        first = manual.take_requests()
        assert len(pages) > 500
        assert pages <= {unquote(path) for _, path in first}
        assert len(first) == len(set(first))

        cli.crawl(manual.url)
        assert manual.take_requests() == []

        cli.crawl(manual.url, max_age=0)
        assert sorted(manual.take_requests()) == sorted(
            (304 if status == 200 else status, path) for status, path in first
        )


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new, 1))


def test_edits_to_a_real_manual_are_told_exactly(cli, tmp_path):
    require(manuals.are_installed(), manuals.PACKAGES)
    root = shutil.copytree(manuals.MANUALS["postgresql"], tmp_path / "manual")
    names = random.Random(1).sample(sorted(path.name for path in root.glob("sql-*.html")), 17)
    edited, linking, deleted, redirected = names[:10], names[10:13], names[13:16], names[16]
    with manuals.serve(root, tmp_path) as manual:
        cli.crawl(manual.url)
        for path in root.iterdir():
            path.touch()
        for name in edited:
            edit(root / name, "<h2>Description</h2>", "<h2>Short description</h2>")
        for name in linking:
            edit(
                root / name,
                "<h2>Description</h2>",
                f'<h2>Description</h2><p><a href="more-{name}">More</a></p>',
            )
            (root / f"more-{name}").write_text(f"<p>More on {name}")
        for name in [*deleted, redirected]:
            (root / name).unlink()
        # nginx redirects a folder's name to the same with a slash.
        (root / redirected).mkdir()
        (root / redirected / "index.html").write_text("<p>Moved here")
        cli.crawl(manual.url, max_age=0)

    told = [json.loads(line) for line in cli.run("changes", "--json", "--diff").stdout.splitlines()]
    found = [
        (
            change["url"].removeprefix(manual.url),
            change["kind"],
            re.findall(r"(?m)^[+-]\w.*", change["diff"] or ""),
        )
        for change in told
    ]
    assert sorted(found) == sorted(
        [
            *((name, "changed", ["-Description", "+Short description"]) for name in edited),
            *((name, "changed", [f"+More <{manual.url}more-{name}>"]) for name in linking),
            *((f"more-{name}", "new", []) for name in linking),
            *((name, "gone", []) for name in deleted),
            (redirected, "moved", []),
            (f"{redirected}/", "new", []),
        ]
    )
