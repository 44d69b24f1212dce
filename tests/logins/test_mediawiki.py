"""A private MediaWiki, entered through its own form."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest

from tests.support import require
from tests.support.web import wait_until

PROGRAM = Path("/usr/share/mediawiki")
PASSWORD = "c0rrect h&rse staple"
PAGES = {
    "Main Page": "Start with [[Delete]].",
    "Delete": "Rows are deleted for good. See [[Backups]].",
    "Backups": "A backup is made every night. See [[Restoring]].",
    "Restoring": "Restoring takes ten minutes.",
}
# It logs each request, and has the wiki's own script end all sessions before the first one for a page.
ROUTER = """<?php
file_put_contents('{folder}/requests', "$_SERVER[REQUEST_METHOD] $_SERVER[REQUEST_URI]\\n", FILE_APPEND);
if (str_ends_with($_SERVER['REQUEST_URI'], 'Backups') && @unlink('{folder}/end-session')) {{
    exec('php {program}/maintenance/invalidateUserSessions.php --user Admin');
}}
return false;
"""


class Wiki:
    def __init__(self, folder):
        self.folder = folder
        self._env = os.environ | {"MW_CONFIG_FILE": str(folder / "LocalSettings.php")}
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.origin = f"http://127.0.0.1:{self._port}"
        self._run(
            *("install", "--dbtype=sqlite", f"--dbpath={folder}", f"--confpath={folder}", "--scriptpath="),
            *(f"--server={self.origin}", f"--pass={PASSWORD}", "--skins=MonoBook", "Handbook", "Admin"),
        )
        with (folder / "LocalSettings.php").open("a") as settings:
            settings.write(f'$wgGroupPermissions["*"]["read"] = false; $wgCacheDirectory = "{folder}";\n')
        # A page that is written before its link's target keeps a red link.
        self.write(dict(reversed(PAGES.items())))
        (folder / "router.php").write_text(ROUTER.format(folder=folder, program=PROGRAM))
        command = [
            "php",
            "-d",
            "opcache.enable_cli=1",
            "-S",
            f"127.0.0.1:{self._port}",
            "-t",
            PROGRAM,
            folder / "router.php",
        ]
        self._server = subprocess.Popen(command, env=self._env, stderr=subprocess.DEVNULL)
        wait_until(self._is_up)

    def write(self, pages):
        for title, text in pages.items():
            (self.folder / f"{title}.txt").write_text(text)
        self._run("importTextFiles", "--overwrite", *(self.folder / f"{title}.txt" for title in pages))

    def requests(self):
        return (self.folder / "requests").read_text().splitlines()

    def close(self):
        self._server.kill()
        self._server.wait()

    def _run(self, script, *arguments):
        command = ["php", PROGRAM / "maintenance" / f"{script}.php", *arguments]
        done = subprocess.run(command, env=self._env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr

    def _is_up(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)):
            return True


@pytest.fixture
def wiki(tmp_path_factory):
    require(shutil.which("php") and PROGRAM.exists(), "MediaWiki")
    with closing(Wiki(tmp_path_factory.mktemp("wiki"))) as started:
        yield started


def test_a_private_wiki_lists_its_edit_alone(cli, wiki):
    cli.env["WIKI_PASSWORD"] = PASSWORD
    (wiki.folder / "end-session").touch()
    told = cli.crawl(
        f"{wiki.origin}/index.php/Main_Page",
        login=f"{wiki.origin}/index.php?title=Special:UserLogin",
        login_user="Admin",
        login_password="${WIKI_PASSWORD}",
        scope=f"{wiki.origin}/",
        allow=r"php/[^:]+$|action=(delete|watch)|UserLogout",
    )
    assert "as links that log out or act" in told
    assert sum(line.startswith("POST") for line in wiki.requests()) == 2
    exported = cli.run("export", "-", "--format", "jsonl").stdout
    assert all(text.partition(".")[0].partition(" [")[0] in exported for text in PAGES.values())
    assert "Login required" not in exported

    wiki.write({"Restoring": "Restoring takes two hours."})
    cli.crawl(max_age=0)
    changes = map(json.loads, cli.run("changes", "--json").stdout.splitlines())
    assert [(each["kind"], each["url"]) for each in changes] == [
        ("changed", f"{wiki.origin}/index.php/Restoring")
    ]
    assert [line for line in wiki.requests() if "action=" in line or "Logout" in line] == []
