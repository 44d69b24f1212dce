"""What goes over the wire: request lines, headers, validators and name lookups."""

import gzip
import json
import random
import re
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer
from tempfile import TemporaryDirectory

import pytest
from warcio.archiveiterator import ArchiveIterator

from crawlproj.common.http import media_type
from crawlproj.common.times import DAY
from crawlproj.fetching.pacing import CrawlDelays
from tests.support import require
from tests.support.cli import setting, site_command
from tests.support.feeds import rss
from tests.support.web import Reply, moved, page, wait_until

APACHE_MODULES = ("mpm_event", "authz_core", "deflate")


@contextmanager
def raw_server(host, answer, port=0):
    """Yields its port and the targets that it was asked for. `answer` gives header lines and a body."""
    targets = []

    class Handler(StreamRequestHandler):
        def handle(self):
            with suppress(OSError):
                while line := self.rfile.readline():
                    while self.rfile.readline().strip():
                        pass
                    targets.append(line.split()[1].decode())
                    head, body = answer(targets[-1])
                    reply = f"HTTP/1.1 200 OK\r\n{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}"
                    self.wfile.write(reply.encode())

    with ThreadingTCPServer((host, port), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server.server_address[1], targets
        finally:
            server.shutdown()


def test_a_url_is_sent_as_it_is_spelled(cli):
    paths = ["//x", "///y?", "/q?", "/a;", "/b;?c"]
    links = "".join(f'<a href="/.{path}">link</a>' for path in paths)
    with raw_server("127.0.0.1", lambda _: ("Content-Type: text/html", links)) as (port, targets):
        cli.crawl(f"http://127.0.0.1:{port}/")
    assert sorted(targets) == sorted(["/", "/robots.txt", "/sitemap.xml", *paths])


@pytest.mark.parametrize(
    "head",
    [
        f"Content-Security-Policy: {'a' * 100_000}\r\nContent-Type: text/html",
        "Content-Type : text/html",
        " folded\r\nNo (name): 1\r\n: 2\r\nContent-Type: text/html",
        "Content-Type: text/html, text/html",
        "Content-Type: */*",
    ],
    ids=lambda head: head[:30],
)
def test_headers_are_read_as_a_browser_reads_them(cli, head):
    with raw_server("127.0.0.1", lambda _: (head, '<a href="/next">next</a>')) as (port, _):
        cli.crawl(f"http://127.0.0.1:{port}/")
    rows = cli.sql("SELECT status_code, content_type FROM urls")
    assert rows == [(200, head.rpartition(": ")[2])] * 2


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("Text/HTML; charset=utf-8, */*", "text/html"),
        ("text/plain, text/html;a=1", "text/html"),
        ('text/html; a="b, text/plain"', "text/html"),
        ("text/html, nonsense", "text/html"),
        ("application/unknown", ""),
        ("html", ""),
    ],
)
def test_the_last_known_media_type_counts(header, expected):
    assert media_type(header) == expected


@pytest.fixture
def apache(tmp_path):
    """The origin of an Apache that compresses, and its access log."""
    program, modules = (
        shutil.which("apache2") or shutil.which("/usr/sbin/apache2"),
        "/usr/lib/apache2/modules",
    )
    require(program, "Apache")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with TemporaryDirectory() as name:
        # Started by root, it serves as another user, who cannot enter `tmp_path`.
        Path(name).chmod(0o755)
        Path(name, "page.html").write_text("<p>Some words.</p>" * 100)
        lines = [
            *(f"LoadModule {each}_module {modules}/mod_{each}.so" for each in APACHE_MODULES),
            *(f"Listen 127.0.0.1:{port}", "ServerName localhost", f"DocumentRoot {name}"),
            *("PidFile pid", "ErrorLog errors", 'CustomLog requests "%U %>s"'),
            *("SetOutputFilter DEFLATE", "User #65534", "Group #65534"),
        ]
        (tmp_path / "httpd.conf").write_text("\n".join([*lines, ""]))
        with subprocess.Popen([program, "-X", "-d", tmp_path, "-f", "httpd.conf"]) as server:
            try:
                wait_until((tmp_path / "pid").exists, seconds=20)
                yield f"http://127.0.0.1:{port}", tmp_path / "requests"
            finally:
                server.kill()


def test_apache_answers_304_for_a_compressed_page(cli, apache):
    origin, log = apache
    cli.crawl(f"{origin}/page.html")
    assert cli.sql("SELECT etag FROM copies")[0][0].endswith('-gzip"')
    cli.crawl(max_age=0)
    wait_until(lambda: log.read_text().count("/page.html") == 2)
    assert re.findall(r"/page.html (\d+)", log.read_text()) == ["200", "304"]


def test_no_language_is_asked_for_unless_the_user_names_one(cli, web):
    web.replies = {"/": page(), "/feed": rss("one")}
    cli.crawl(web.home)
    cli.run("feeds", "add", web / "feed")
    cli.run("feeds", "refresh")
    cli.run("crawl", "feeds")
    assert {seen.headers["Accept-Language"] for seen in web.log} == {None}
    web.log.clear()
    cli.crawl(None, *setting(DEFAULT_REQUEST_HEADERS=json.dumps({"Accept-Language": "de"})), max_age=0)
    assert {seen.headers["Accept-Language"] for seen in web.log} == {"de"}


def test_the_arguments_that_scrapyd_adds_are_taken(cli, web):
    web.replies = {"/": page(), "/feed": rss("one")}
    cli.crawl(web.home, _job="1", _version="2")
    cli.run("feeds", "add", web / "feed")
    cli.run("crawl", "feeds", "-a", "_job=1", "-a", "_version=2")


def test_a_warc_holds_the_redirects(cli, web, location):
    web.replies = {"/": page("/old"), "/old": moved("/new", 308), "/new": page(text="New")}
    cli.crawl(web.home)
    for site in ([], ["--site", web.home]):
        assert "2 pages" in cli.run("export", "all.warc", *site).stderr
        with (cli.folder / "all.warc").open("rb") as file:
            heads = {
                record.rec_headers["WARC-Target-URI"]: record.http_headers
                for record in ArchiveIterator(file, check_digests="raise")
            }
        old = heads[web / "old"]
        assert (old.statusline, old["Location"]) == ("308 Permanent Redirect", web / "new")


def test_a_crawl_delay_follows_the_files_as_they_are_now():
    delays = CrawlDelays()
    delays.read("http", 5, now=0)
    delays.read("https", 30, now=0)
    delays.read("https", 1, now=DAY)
    assert delays.longest == 5
    delays.read("https", 0, now=3 * DAY)
    assert delays.longest == 0


HOSTS_FILE = """
from pathlib import Path

from scrapy.resolver import CachingHostnameResolver
from twisted.internet._resolver import GAIResolver
from socket import getaddrinfo


class Resolver(CachingHostnameResolver):
    def __init__(self, reactor, cache_size):
        super().__init__(reactor, cache_size)
        self.original_resolver = GAIResolver(
            reactor, getaddrinfo=lambda _, *more: getaddrinfo(Path("address").read_text(), *more)
        )
"""


@pytest.mark.parametrize("old_server_fails", [False, True])
def test_a_name_is_looked_up_again_when_it_is_old_or_its_server_fails(cli, old_server_fails):
    (cli.folder / "hosts_file.py").write_text(HOSTS_FILE)
    address = cli.folder / "address"
    address.write_text("127.0.0.1")

    def before_the_move(target):
        if target == "/":
            address.write_text("127.0.0.2")
        elif target == "/next" and old_server_fails:
            raise ConnectionResetError
        return "Content-Type: text/html", '<a href="/next">next</a>'

    with (
        raw_server("127.0.0.1", before_the_move) as (port, _),
        raw_server("127.0.0.2", lambda _: ("Content-Type: text/html", "Moved"), port) as (_, targets),
    ):
        max_age = 3600 if old_server_fails else 0
        options = setting(TWISTED_DNS_RESOLVER="hosts_file.Resolver", CRAWL_DNS_MAX_AGE=max_age)
        cli.crawl(f"http://moving.test:{port}/", *options)
    assert "/next" in targets


@pytest.mark.parametrize("coding", [None, "gzip"])
def test_many_large_bodies_at_once_take_little_memory(cli, web, coding):
    body = b"%PNG" + random.Random(1).randbytes(1000) * 30_000
    reply = Reply(gzip.compress(body, 1) if coding else body)
    reply.headers = {"Content-Type": "image/png", "Content-Encoding": coding, "ETag": '"1"'}
    paths = [f"/{letter}{other}.png" for letter in "abcd" for other in "abcdefgh"]
    web.replies = {"/": page(*paths), **dict.fromkeys(paths, reply)}
    process = cli.start(*site_command(web.home, *setting(CONCURRENT_REQUESTS_PER_DOMAIN=32)), fresh=True)
    peaks = [0]
    while process.poll() is None:
        peaks += map(int, re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()))
        time.sleep(0.02)
    cli.finish(process)
    stored = "SELECT count(*) FROM copies WHERE digest = ?"
    assert cli.sql(stored, sha256(body).hexdigest()) == [(32,)]
    assert max(peaks) < 400_000
