"""Passwords, certificates, private networks and ports."""

import ssl
from base64 import b64encode
from pathlib import Path

import trustme

from tests.support.cli import NO_RETRIES, site_command
from tests.support.web import Reply, Web, branching, moved, page

# A public address that nothing is sent to: every request for it goes to a proxy on loopback.
PUBLIC = "http://192.88.99.1"


def locked(reply, login):
    expected = "Basic " + b64encode(login.encode()).decode()
    return lambda seen: reply if seen.headers["Authorization"] == expected else Reply(status=401)


def test_a_password_is_remembered_for_its_origin_and_shown_nowhere(cli, web):
    with Web("127.0.0.1") as other_port:
        replies = {"/": page("/a", "/out"), "/a": page(), "/out": moved(other_port.home)}
        replies["/robots.txt"] = moved(other_port / "robots.txt")
        web.replies = {path: locked(reply, "ann:s3c@ret") for path, reply in replies.items()}
        url = web.home.replace("//", "//ann:s3c%40ret@")
        told = cli.crawl(url, "-L", "DEBUG", "-O", "items.csv", external=1)
        told += cli.crawl(max_age=0)
        told += cli.crawl(url, exits=2, max_depth="many")
        told += cli.crawl(url.replace("http", "ftp"), exits=2)
        assert cli.working(web) == ["/", "/a"]
        assert {seen.path for seen in other_port.log} == {"/", "/robots.txt"}
        assert not any("Authorization" in seen.headers for seen in other_port.log)
    shown = told + (cli.folder / "items.csv").read_text() + str(cli.sql("SELECT * FROM urls, sites"))
    assert "s3c" not in shown
    assert b64encode(b"ann:s3c@ret").decode() not in shown


def test_certificates_are_verified(cli):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with Web("127.0.0.1", tls) as secure, Web("127.0.0.2", tls) as misnamed:
        secure.replies = misnamed.replies = {"/": page()}
        assert "TLS certificate" in cli.crawl(secure.home, *NO_RETRIES, exits=3)
        assert secure.log == []
        authority.cert_pem.write_to_path(cli.folder / "authority.pem")
        cli.env["SSL_CERT_FILE"] = str(cli.folder / "authority.pem")
        cli.crawl(secure.home.removeprefix("https://"))
        assert secure.paths() == ["/"]
        assert "TLS certificate" in cli.crawl(misnamed.home, *NO_RETRIES, exits=3)
        assert misnamed.log == []


def test_a_public_site_cannot_lead_to_a_private_address(cli, web):
    port = web.server_port
    spellings = [
        f"http://{host}:{port}/in" for host in ("127.0.0.1", "localhost", "0x7f.1", "[::ffff:7f00:1]")
    ]
    with Web("127.0.0.3") as proxy:
        cli.env["http_proxy"] = proxy.origin
        proxy.replies = {
            f"{PUBLIC}/robots.txt": moved(web / "robots.txt"),
            f"{PUBLIC}/": page("/hop", *spellings, text=f'<img src="{web / "image"}">'),
            f"{PUBLIC}/hop": moved(web / "redirected"),
        }
        assert "robots.txt" in cli.crawl(PUBLIC, exits=3)
        del proxy.replies[f"{PUBLIC}/robots.txt"]
        assert "5 on a private network" in cli.crawl(PUBLIC, external=1, assets=1)
        assert all(seen.path.startswith(PUBLIC) for seen in proxy.log)

        # Nor through a private site that covers the URLs which the public one planted.
        cli.env["no_proxy"] = "127.0.0.1"
        web.replies = {"/": page()}
        cli.crawl(web.home)
        assert web.paths() == ["/"]


def test_a_private_site_can_be_named_and_can_link_to_others(cli, web, elsewhere):
    web.replies = {"/": page("/a", elsewhere.home), "/a": page()}
    cli.crawl(f"http://localhost:{web.server_port}", external=1)
    assert (web.paths(), elsewhere.paths()) == (["/", "/a"], ["/"])


def test_a_crawl_listens_on_no_port(cli, web):
    web.replies = branching(20, seconds=1)
    process = cli.start(*site_command(web.home))
    web.await_requests(2)
    cli.suspend(process)
    sockets = {str(link.readlink()) for link in Path(f"/proc/{process.pid}/fd").iterdir()}
    rows = [
        line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()
    ]
    states = {row[3] for row in rows if f"socket:[{row[9]}]" in sockets}
    assert states == {"01"}, "every socket is an established connection"


def test_a_corrected_password_is_tried_at_once_and_a_stored_overlap_does_not_share_it(cli, web):
    web.replies = {"/": page("/in/"), "/in/": locked(page(), "ann:right")}
    for password in ("wrong", "right"):
        cli.crawl((web / "in/").replace("//", f"//ann:{password}@"))
    assert "differ in the user" in cli.crawl(web.home, exits=2)
    cli.run("sites", "add", web.home.replace("//", "//ann:right@"))
    # As release 0.1 may have left it.
    cli.sql("UPDATE starts SET login = NULL WHERE site_id = (SELECT max(site_id) FROM sites)")
    cli.sql("UPDATE sites SET planned = false")
    cli.crawl(web.home, max_age=0)
    assert [seen.status for seen in web.requests() if seen.path == "/in/"] == [401, 200]
    assert (
        f'"url":"{web / "in/"}"' not in cli.run("export", "-", "--format", "jsonl", "--site", web.home).stdout
    )
