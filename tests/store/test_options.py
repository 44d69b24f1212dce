import pytest

from crawlproj.errors import UsageError
from crawlproj.rules.options import Job, SiteOptions


@pytest.mark.parametrize(
    "options",
    [
        {"max_age": "soon"},
        {"max_age": "-1h"},
        {"max_depth": "1.5"},
        {"max_pages": "-1"},
        {"allow": "("},
        {"external": "maybe"},
        {"scope": "ftp://site.test/"},
        {"url": ""},
        {"url": "mailto:ann@site.test"},
        {"url": "site.test", "urls": "list.txt"},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        Job.read(options)


def test_options_are_remembered_until_given_again_or_cleared():
    first = Job.read({"max_age": "1h30m", "deny": "x", "max_depth": "3", "max_pages": "5"}).applied_to({})
    second = Job.read({"max_age": "0s", "deny": "", "max_depth": "4"}).applied_to(first)
    assert SiteOptions.read(second, is_list=False) == SiteOptions(max_age=5400, max_depth=4)


def test_a_list_is_watched_and_not_crawled():
    assert SiteOptions.read({}, is_list=True).max_depth == 0
