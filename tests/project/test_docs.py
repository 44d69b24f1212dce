"""The manual names all that a user can type, its links work, and the demo does what the README says."""

import re
import subprocess
import sys

from crawlproj.items import EntryItem, LinkItem, ResponseItem
from crawlproj.settings import USER_AGENT
from crawlproj.store.schema import PUBLIC_COLUMNS
from docs.make_reference import PAGE, reference
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES if page.name != "architecture.md")
SOURCE = "\n".join(file.read_text() for file in (ROOT / "crawlproj").rglob("*.py"))
INTERNAL_SETTINGS = {
    "CRAWL_LEAVE_STORE_ALONE",  # the debugging commands set it for themselves
    "CRAWL_GIT_USER",  # this and the next hand a login to git
    "CRAWL_GIT_PASSWORD",
}


def test_the_reference_is_up_to_date(monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    assert PAGE.read_text() == reference(), "run `make reference`"


def test_each_setting_column_and_field_is_in_the_manual():
    # A name that ends in an underscore is only the start of some that are spelled out elsewhere.
    found = set(re.findall(r"\bCRAWL_\w*[A-Z0-9]\b", SOURCE))
    assert found > INTERNAL_SETTINGS
    own_settings = sorted(found - INTERNAL_SETTINGS)
    names = [*own_settings, *PUBLIC_COLUMNS, *EntryItem.fields, *LinkItem.fields, *ResponseItem.fields]
    assert [name for name in names if f"`{name}`" not in MANUAL] == []


def test_the_manual_and_the_changelog_name_this_release():
    assert f"`{USER_AGENT}`" in MANUAL
    assert f"\n## {USER_AGENT.partition('/')[2]}\n" in (ROOT / "CHANGELOG.md").read_text()


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name}" not in readme] == []


def test_links_between_pages_lead_somewhere(cli):
    check = cli.start("linkcheck", "--offline", "--root-dir", ROOT, ROOT / "CHANGELOG.md", *PAGES)
    assert check.communicate()[0] == ""
    assert check.returncode == 0


def test_the_demo():
    demo = [sys.executable, "-m", "demo"]
    shown = subprocess.check_output(demo, cwd=ROOT, stderr=subprocess.STDOUT, text=True)
    assert "nothing was due" in shown
    edit, template = re.findall(r"(?m)^\S+ ?\S*Z\t(.*)\t", shown)
    assert re.fullmatch(r"changed\t\S+/assam.html\t.*\[-4.50-]{\+4.90\+}.", edit)
    assert re.fullmatch(r"template\t\S+\t6 pages: .*\[-3-]{\+10\+} May 2026.", template)
    assert "costs 4.90" in shown.partition("$ scrapy search")[2]
