"""Real sites behind nginx, with wget as the judge of what they hold."""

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
