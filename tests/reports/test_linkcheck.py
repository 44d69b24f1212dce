"""`scrapy linkcheck` on folders, files and sites."""

import json
import shutil
import signal

import pytest

from tests.support.cli import NO_RETRIES
from tests.support.web import Reply, moved, page, robots


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def links(*targets):
    return "".join(f'<a href="{target}">to it</a>\n' for target in targets)


@pytest.fixture
def check(cli):
    """Runs a check, which must leave no store, and show no host of its own making."""
    temporary = cli.folder / "tmp"
    temporary.mkdir()
    cli.env["TMPDIR"] = str(temporary)

    def run(*arguments, exits=4):
        done = cli.run("linkcheck", *NO_RETRIES, *arguments, exits=exits)
        assert ".invalid" not in done.stdout + done.stderr
        assert not cli.store.parent.exists()
        assert not list(temporary.iterdir())
        return done

    return run


def rows(done):
    return {row["url"]: row for row in map(json.loads, done.stdout.splitlines())}


def test_every_file_of_a_folder_is_read(cli, check, web):
    lost = ["gone.html", "guide/#nope", "Guide/", "bare/", "../secret.html", "out.html", "/skip/this"]
    write(cli.folder, {"secret.html": links("secrets-link"), ".lycheeignore": "# why\r\n\r\n(?i)SKIP/\r\n"})
    write(
        cli.folder / "site",
        {
            "index.html": links(*lost, "guide", "/guide/?a=1#here", "caf%C3%A9 1", "a/a/a/a/a/a/", web / "x"),
            "robots.txt": "User-agent: *\nDisallow: /",
            "guide/index.html": '<meta name=robots content=none><h1 id=here><img alt=Pot\n src="pot.png">',
            "café 1.html": '<link rel=stylesheet href="bare/unused.css?v=2">',
            "a/a/a/a/a/a/index.html": links("gone.html#x", "/gone.html"),
            "404.html": "<title>404 Not Found</title><h1>Page not found</h1>" + links("from-404", "htp://x"),
            "app.html": '<div id=app></div><script src="app.js"></script>',
            "old.html": '<meta http-equiv=refresh content="0; url=new.html">',
            "bare/unused.css": "\na { background: url(dot.png) }",
            "node_modules/x/index.html": links("not-read"),
            "notes.md": "---\na: '[x](no)'\n---\n[bare](bare)\nand [the *list*](list.md)",
        },
    )
    (cli.folder / "site/out.html").symlink_to("../secret.html")
    done = check("site", "--offline", "-s", f"CRAWL_DB={cli.store}")
    assert done.stdout.splitlines() == [
        "broken htp://x (it is no valid web address)",
        '  "to it" in site/404.html:2',
        "broken site/Guide/ (no such file, but there is 'guide')",
        '  "to it" in site/index.html:3',
        "broken site/a/a/a/a/a/a/gone.html (no such file)",
        '  "to it" in site/a/a/a/a/a/a/index.html:1',
        "broken site/app.js (no such file)",
        "  in site/app.html:1",
        "broken site/bare/ (a folder without an index.html)",
        '  "to it" in site/index.html:4',
        "broken site/bare/dot.png (no such file)",
        "  in site/bare/unused.css:2",
        "broken site/from-404 (no such file)",
        '  "to it" in site/404.html:1',
        "broken site/gone.html (no such file)",
        '  "to it" in 2 pages: site/a/a/a/a/a/a/index.html:2, site/index.html:1',
        "broken site/guide/#nope (the page has no such anchor)",
        '  "to it" in site/index.html:2',
        "broken site/guide/pot.png (no such file)",
        '  "Pot" in site/guide/index.html:2',
        "broken site/list.md (no such file)",
        '  "the list" in site/notes.md:5',
        "broken site/old.html (redirects to site/new.html: no such file)",
        "broken site/secret.html (no such file; the link climbs out of the folder, which --root-dir widens)",
        '  "to it" in site/index.html:5',
        "unverified site/out.html (a symbolic link that leads out of the folder, and is not followed)",
        '  "to it" in site/index.html:6',
    ]
    assert "Not read: 1 file, such as site/out.html" in done.stderr
    assert web.log == []


def test_a_base_url_and_files_of_a_repository(cli, check, web):
    web.replies = {"/robots.txt": robots("Disallow: /docs", "Disallow: /shut"), "/up": page()}
    published = [web / "docs/a#b", web / "docs/a#c", web / "docs", "/docs/gone", "/up#no", "../down", "/shut"]
    write(
        cli.folder,
        {
            "site/index.html": links(*published, web / "skipped"),
            "site/a.html": "<p id=b>",
            "repo/.git/HEAD": "",
            "repo/README.md": "# Tea & more\n[not checked](gone.md)",
            "repo/src/a.py": "",
            "repo/b.md": "[issues](../../issues) [not the one in the repository](../README.md)",
            "repo/docs/a.md": "[a](../README.md#tea--more) [b](/src) [c](../src/a.py#L1) [d](../README.md#d)",
        },
    )
    found = rows(
        check(
            "site", "--json", "repo/docs/a.md", "repo/b.md", "--base-url", web / "docs", "--exclude", "skip"
        )
    )
    assert {url: (row["referrers"], row["unverified"]) for url, row in found.items()} == {
        **{web / each: (["site/index.html"], False) for each in ("docs/a#c", "docs/gone", "up#no", "down")},
        web / "shut": (["site/index.html"], True),
        **{f"repo/../{each}": (["repo/b.md"], True) for each in ("../issues", "README.md")},
        "repo/README.md#d": (["repo/docs/a.md"], False),
    }
    assert set(web.paths()) == {"/up", "/down"}


def test_a_site_is_checked_with_its_login(check, web, elsewhere):
    home = Reply(f'<a rel=nofollow href="gone">Old news</a>{links("/above", "away", elsewhere / "x")}')
    web.replies = {"/in/": lambda seen: home if seen.headers["X-Key"] == "k" else Reply(status=403)}
    web.replies["/in/away"] = moved(elsewhere / "y")
    assert check(web / "in/", "--offline", "-a", "header=X-Key: k").stdout.splitlines() == [
        f"broken {web / 'above'} (404 Not Found)",
        f'  "to it" in {web / "in/"}',
        f"broken {web / 'in/gone'} (404 Not Found)",
        f'  "Old news" in {web / "in/"}',
    ]
    assert elsewhere.log == []
    for start, cause in {"in/": "answers 403", "in/away": "nothing was read"}.items():
        unread = check(web / start, "--format", "junit", exits=3)
        assert (unread.stdout, cause in unread.stderr) == ("", True)


def test_the_cache_spares_what_worked_and_knows_what_is_new(cli, check, web):
    web.replies = {"/ok?token=hush": page(), "/moved": moved("/long"), "/long": Reply("<p id=a>text")}
    known = [web / "ok?token=hush", web / "moved#a", web / "dead", "gone.html"]
    write(cli.folder, {"one/index.html": links(*known)})
    options = ("--cache", "kept/links", "--new-only", "--json")
    assert len(rows(check("one", *options))) == 2
    assert "hush" not in (cli.folder / "kept/links").read_text()
    web.requests()

    shutil.move(cli.folder / "one", cli.folder / "two")
    web.replies["/dead"] = page()
    assert list(rows(check(cli.folder / "two", *options, exits=0))) == [str(cli.folder / "two/gone.html")]
    assert web.paths() == ["/dead"]

    write(cli.folder, {"two/index.html": links(*known, web / "moved#b"), "two/gone.html": ""})
    assert list(rows(check("two", *options))) == [web / "moved#b"]
    assert set(web.paths()) == {"/moved", "/long"}


def test_a_signal_leaves_no_store(cli, check, web):

    web.otherwise = lambda seen: page(seen.path + "x", text=seen.path, seconds=0.2)
    process = cli.start("linkcheck", web.home)
    web.await_requests(3)
    process.send_signal(signal.SIGTERM)
    assert "interrupted" in cli.finish(process, 3).stderr
    assert "No such file" in check("nowhere", exits=3).stderr
