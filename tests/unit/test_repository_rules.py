import random

import pytest

from crawlproj.common.times import DAY
from crawlproj.common.user_input import parse_size
from crawlproj.repos.errors import MissingRepoError, OutageError, RepoError, error_in
from crawlproj.repos.remotes import parse_remote, rank_after_use, shown_url

SAME = """https://github.com/team/app git@github.com:Team/App.git ssh://git@GitHub.com:22/team/app.git/
    git://github.com/team/app github.com/team/app git+https://ann:pw@www.github.com:443/team//app/tree/main?x#y"""
OTHERS = """https://github.com/team/app https://gitlab.com/team/app https://gitlab.com/group/team/app
    https://git.test/team/app https://git.test/team/App git.test:8443/team/app https://git.test/team_app
    /team/app"""


def test_spellings():
    assert len({parse_remote(url).key for url in SAME.split()}) == 1
    assert len({parse_remote(url).key for url in OTHERS.split()}) == len(OTHERS.split())
    assert parse_remote("git@git.test:team/app.git").url == "git@git.test:team/app.git"


@pytest.mark.parametrize(
    "text",
    [
        *("", "--upload-pack=x", "ext::sh -c x", "fd::3", "ftp://git.test/a", "ssh://-oProxyCommand=x/a"),
        *(
            "-u@git.test:a",
            "git.test:-a",
            "https://git.test/a/%2e%2e/b",
            "https://a:%0a@git.test/a",
            "git.test/",
        ),
    ],
)
def test_what_never_reaches_git(text):
    with pytest.raises(ValueError, match=r"not|its|it holds"):
        parse_remote(text)


def test_no_url_names_a_folder_elsewhere_or_shows_a_password():
    chance, pieces = random.Random(1), ["..", "/", "%2f", "\\", ".git", "a", "@", ":", "-", "é", " "]
    for _ in range(2000):
        text = "https://ann:hunter2@git.test/" + "".join(chance.choices(pieces, k=5))
        assert "hunter2" not in shown_url(text)
        try:
            remote = parse_remote(text)
        except ValueError:
            continue
        assert "/" not in remote.key
        assert remote.key[0] not in ".-"
        assert "hunter2" not in remote.url + repr(remote)


def test_old_use_counts_less():
    def rank(*days):
        value = None
        for day in days:
            value = rank_after_use(value, 1.8e9 + day * DAY)
        return value

    assert rank(0) < rank(1) < rank(0, 0, 0) < rank(100)
    assert rank(0, 0) == pytest.approx(rank(14))


@pytest.mark.parametrize(
    ("said", "kind"),
    [
        ("fatal: remote error: access denied or repository not exported: /a", MissingRepoError),
        ("fatal: repository 'https://git.test/certificate-tools/' not found", MissingRepoError),
        ("error: unable to write file 'a.txt'", RepoError),
        ("ERROR: Repository not found.\nfatal: Could not read from remote repository.", MissingRepoError),
        (
            "git@git.test: Permission denied (publickey).\nfatal: Could not read from remote repository.",
            RepoError,
        ),
        ("fatal: unable to access 'https://git.test/a/': Could not resolve host: git.test", OutageError),
        ("fatal: https://git.test/a/info/refs not valid: is this a git repository?", OutageError),
        (
            "fatal: write error: No space left on device\nfatal: fetch-pack: invalid index-pack output",
            RepoError,
        ),
    ],
)
def test_only_a_clear_no_is_held_against_a_url(said, kind):
    assert type(error_in(said)) is kind


def test_sizes():
    assert list(map(parse_size, ["14MB", "1.5 GiB", "2k", "70"])) == [14_000_000, 1_610_612_736, 2000, 70]
