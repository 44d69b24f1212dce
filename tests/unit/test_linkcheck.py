"""The parts of a link check: folders, Markdown, the cache, the options and the output's forms."""

import os
import random
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from crawlproj.common.urls import Address, identity, resolve
from crawlproj.content.anchors import anchors_of, unpack_anchors
from crawlproj.content.html import parse_html
from crawlproj.errors import IncompleteError, UsageError
from crawlproj.linkcheck.cache import LinkCache, read_cache, write_cache
from crawlproj.linkcheck.folders import LEADS_OUT, Folder
from crawlproj.linkcheck.formats import FORMATS, Finding, Place
from crawlproj.linkcheck.locating import occurrences
from crawlproj.linkcheck.markdown_pages import MARKDOWN_PAGE_TYPE, markdown_page
from crawlproj.linkcheck.plan import Plan, check_options, read_exclusions
from crawlproj.linkcheck.targets import Targets, read_targets

MARKDOWN = """---
title: "[no](front-matter)"
---
# Tea & *more*
## Tea & more
## Größe `x_y`?

Text [one](1.md) `[no](code)` and
![two](2.png), [three][ref], <https://example.org/4>
https://example.org/5, README.md and <a
  href="6.md">six</a>.[^note]

| a | b |
| - | - |
| x | [seven](<7 x.md>) |

```
[no](fenced)
```

    [no](indented)

<!-- [no](comment) <a href="no"> -->
<p>
<img src="8.png" alt="eight"></p>

> - A <textarea>
>   [nine](9.md)

[ref]: 3.md
[^note]: no
"""


@pytest.mark.parametrize(("ending", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")])
def test_markdown_gives_its_links_with_their_lines_and_its_headings(ending, encoding):
    body = markdown_page(MARKDOWN.replace("\n", ending).encode(encoding))
    found = occurrences("http://host/", MARKDOWN_PAGE_TYPE, body, True)
    assert [(each.reference, each.line) for each in found] == [
        *[("1.md", 8), ("2.png", 9), ("3.md", 9), ("https://example.org/4", 9)],
        *[("https://example.org/5", 10), ("6.md", 11), ("7%20x.md", 15), ("8.png", 25), ("9.md", 28)],
    ]
    page = parse_html("http://host/", MARKDOWN_PAGE_TYPE, body)
    anchors = unpack_anchors(anchors_of(page, in_full=True).names)
    wanted = ["tea--more", "tea--more-1", "gr%C3%B6%C3%9Fe-x_y", "user-content-tea--more", "tea--more-2"]
    assert list(anchors.lacking(wanted)) == ["tea--more-2"]


def test_markdown_gives_bare_www_links_and_those_to_a_disk():
    text = """# At www.a.test
See [www.no.test](x.md), `www.no.test`, <a href="y.md">www.no.test</a>, me@www.no.test and
(www.b.test/x?y=1), or *www.c.test*. [Mine](file:///home/me/a.pdf)
"""
    body = markdown_page(text.encode())
    assert b'id="user-content-at-wwwatest"' in body
    found = occurrences("http://host/", MARKDOWN_PAGE_TYPE, body, True)
    assert [(each.reference, each.line) for each in found] == [
        *[("http://www.a.test", 1), ("x.md", 2), ("y.md", 2), ("file:///home/me/a.pdf", 3)],
        *[("http://www.b.test/x?y=1", 3), ("http://www.c.test", 3)],
    ]


def test_a_comment_in_a_style_sheet_is_not_the_place_of_a_link():
    found = occurrences("http://host/", "text/css", b"/* url(a.png)\n*/\np { background: url(a.png) }", False)
    assert [(each.reference, each.line) for each in found] == [("a.png", 3)]


def test_a_folder_of_markdown_shares_the_root_of_a_file_beside_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in (".git/HEAD", "README.md", "docs/a.md", "site/index.html", "site/b.md"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()

    def checked(*typed, base=None):
        targets = read_targets(list(typed), root=None, base=base, is_rendered=False)
        return [sorted(each.checked) for each in targets.folders]

    assert checked("docs", "site", "README.md") == [["b.md", "index.html"], ["README.md", "docs/a.md"]]
    assert checked("docs") == checked("docs/a.md", "docs") == [["a.md"]]
    assert checked("docs", "README.md", base="https://example.org/") == [["a.md"], ["README.md"]]


def test_any_file_is_found_at_its_url(tmp_path):
    chance = random.Random(1)
    signs = [*"aZ %#?;&+\\:@'\"[]é茶\n.~", "%2F", "%41", os.fsdecode(b"\xff"), ";jsessionid=1"]
    names = {"".join(chance.choices(signs, k=4)) + ".html" for _ in range(200)}
    for name in names:
        (tmp_path / name).touch()
    folder = Folder(tmp_path, "site", "https://example.org/docs/")
    for name in names:
        assert identity(folder.url_of(name)) == folder.url_of(name)
        assert folder.find(folder.url_of(name)) == name
        assert folder.shown(name).encode()


def test_no_link_leaves_the_folder(tmp_path):
    root = tmp_path / "site"
    (root / "in").mkdir(parents=True)
    (tmp_path / "out.html").touch()
    (root / "in/page.html").touch()
    for name, target in {"up": "..", "index.html": "../out.html", "same": "in", "loop": "loop"}.items():
        (root / name).symlink_to(target)
    folder = Folder(root, "site")

    def find(link):
        return folder.find(resolve(folder.prefix, link))

    assert [find(link).cause for link in ("up/out.html", "up/site/in/page", "/", "index")] == [LEADS_OUT] * 4
    missing = [
        "../out.html",
        "%2e%2e/out.html",
        "..%2fout.html",
        "in%2Fpage.html",
        "%00",
        "loop",
        "in/page.html/",
    ]
    assert {find(link).status for link in [*missing, f"/{tmp_path}/out.html", "in/page.html/x"]} == {404}
    assert [find("same/page"), find("in//page.html?a#b")] == ["same/page.html", "in/page.html"]


def test_bad_targets_and_options_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a/x.md", "b/y.md", "empty/z.txt"):
        Path(name).parent.mkdir()
        Path(name).touch()

    def read(*typed, root=None, base=None):
        return read_targets(list(typed), root=root, base=base, is_rendered=False)

    assert [each.checked for each in read("b/y.md", "a", "a/x.md").folders] == [{"x.md"}, {"b/y.md"}]
    assert [each.checked for each in read("a", "b", root=Path()).folders] == [{"a/x.md", "b/y.md"}]
    two = Targets([Address("http://one/"), Address("http://two/")])
    for complaint, attempt in {
        "holds no HTML": lambda: read("empty"),
        "starts with https": lambda: read("example.org"),
        "neither a folder": lambda: read("empty/z.txt"),
        "not an http": lambda: read("file:///etc"),
        "one folder": lambda: read("a", "b", base="https://example.org/"),
        "is not in the folder": lambda: read("a", root=Path("b")),
        "takes no option notify": lambda: check_options({"notify": "x"}, two),
        "is for a URL": lambda: check_options({"cookies": "x"}, read("a")),
        "several origins": lambda: check_options({"header": "Authorization: x"}, two),
        "not a regular expression": lambda: read_exclusions(["("]),
        "every link": lambda: read_exclusions([""]),
    }.items():
        with pytest.raises((UsageError, IncompleteError), match=complaint):
            attempt()


def test_a_pattern_sees_a_file_as_it_is_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = Folder(tmp_path, "site")

    def excludes(pattern):
        plan = Plan(Targets([], [folder]), {}, read_exclusions([pattern]), False, False)
        return plan.excludes(folder.url_of("é.png"))

    assert all(map(excludes, ["^site/é", "^file://.*%c3%a9", r"\.png$"]))
    assert not any(map(excludes, ["^https?://", "invalid"]))


def test_a_cache_expires_and_destroys_nothing(tmp_path):
    path, cache = tmp_path / "cache", LinkCache()
    cache.note_working(["a"], 100)
    write_cache(path, cache)
    assert [read_cache(path, now, 10).works("a") for now in (99, 105, 111)] == [False, True, False]
    whole = path.read_bytes()
    assert all(read_cache(path, 105, 10).was_damaged for end in (5, 30, -5) if path.write_bytes(whole[:end]))
    path.write_text("https://example.org/,200,1\n")
    with pytest.raises(UsageError, match="left as it is"):
        read_cache(path, 0, 1)


def test_text_stays_text_in_every_format():
    text = "`a\\|b| <img src=x> [c](d) @e\n::error::%0A\x1b[2J]]>\uffff ##[group]"
    findings = [Finding(text, text, text, 2, [Place(f"::a,{text}", 3)]), Finding("u", "c", "", 0, [], True)]
    printed = {name: "\n".join(lines(findings)) for name, lines in FORMATS.items()}
    assert not any("\x1b" in each for each in printed.values())
    assert not any(line.lstrip().startswith("::") or "##[" in line for line in printed["text"].splitlines())
    error, warning = printed["github"].splitlines()
    assert error.startswith("::error file=%3A%3Aa%2C`a")
    assert ",line=3,title=Broken link::" in error
    assert "%0A" not in error
    assert warning == "::warning title=Unverified link::u (c)"
    cases = ElementTree.fromstring(printed["junit"]).iter("testcase")
    assert [[each.tag for each in case] for case in cases] == [["failure"], ["skipped"]]
    html = MarkdownIt().enable("table").render(printed["markdown"])
    assert (html.count("<code>"), html.count("<td>"), "<img" in html, "<a " in html) == (6, 10, False, False)
