"""The docs name all that a user can type, and the demo does what the README says."""

import pkgutil
import re
import subprocess
import sys

import pytest

from crawlproj import commands
from crawlproj.commands import crawl
from crawlproj.items import EntryItem, LinkItem, ResponseItem
from crawlproj.sites.options import OPTIONS
from crawlproj.store.schema import PUBLIC_COLUMNS
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES if page.name != "architecture.md")
SOURCE = "\n".join(file.read_text() for file in (ROOT / "crawlproj").rglob("*.py"))
INTERNAL_SETTINGS = {
    "CRAWL_LEAVE_STORE_ALONE",  # the debugging commands set it for themselves
    "CRAWL_GIT_USER",  # this and the next hand a login to git
    "CRAWL_GIT_PASSWORD",
}


@pytest.mark.parametrize("option", OPTIONS)
def test_each_option_is_in_the_manual_and_the_help(option):
    assert f"| `{option}=" in MANUAL
    assert f"{option}=" in crawl.Command().long_desc()


@pytest.mark.parametrize("command", [module.name for module in pkgutil.iter_modules(commands.__path__)])
def test_each_command_is_in_the_manual(command):
    assert f"`scrapy {command}" in MANUAL


@pytest.mark.parametrize("name", [module.name for module in pkgutil.iter_modules(commands.__path__)])
def test_each_flag_of_a_report_is_in_the_manual(name):
    source = (ROOT / "crawlproj" / "commands" / f"{name}.py").read_text()
    assert [flag for flag in re.findall(r"--[a-z][a-z-]+", source) if flag not in MANUAL] == []


def test_each_setting_column_and_field_is_in_the_manual():
    # A name that ends in an underscore is only the start of some that are spelled out elsewhere.
    found = set(re.findall(r"\bCRAWL_\w*[A-Z0-9]\b", SOURCE))
    assert found > INTERNAL_SETTINGS
    own_settings = sorted(found - INTERNAL_SETTINGS)
    names = [*own_settings, *PUBLIC_COLUMNS, *EntryItem.fields, *LinkItem.fields, *ResponseItem.fields]
    assert [name for name in names if f"`{name}`" not in MANUAL] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_demo():
    demo = [sys.executable, "-m", "demo"]
    shown = subprocess.run(
        demo, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=True
    )
    assert "6 downloaded, 1 broken" in shown.stdout
    assert "nothing was due" in shown.stdout
    assert "Changes: 0 new, 1 changed, 1 gone." in shown.stdout
    assert "-A bag of 100 g costs 4.50.\n+A bag of 100 g costs 4.90.\n" in shown.stdout
