"""The installed command, run in a folder of its own; or plain `scrapy`, if that holds another project."""

import os
import pty
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from crawlproj.store.opening import open_store
from tests.support import ROOT
from tests.support.forked import Forked
from tests.support.web import wait_until

_PATIENCE = 120


class Cli:
    def __init__(self, folder):
        self.folder = folder
        self.store = folder / "data" / "crawl.db"
        unwanted = (
            "crawl_db",
            "http_proxy",
            "https_proxy",
            "no_proxy",
            "no_color",
            "pythondontwritebytecode",
        )
        self.env = {name: value for name, value in os.environ.items() if name.lower() not in unwanted}
        self.env |= {"PYTHONPATH": str(ROOT), "TZ": "America/Lima", "TERM": "xterm"}
        self._constants = {}
        self._processes = []

    def start(self, *arguments, fresh=False, **popen):
        """`fresh` asks for a new interpreter, which costs a second more than a fork."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        program = "scrapy" if (self.folder / "scrapy.cfg").exists() else "crawlproj"
        command = [sys.executable, "-m", program, *map(str, arguments)]
        can_fork = all(name in streams or isinstance(value, partial) for name, value in popen.items())
        launch = partial(Forked, constants=self._constants) if can_fork and not fresh else subprocess.Popen
        process = launch(command, cwd=self.folder, env=self.env, text=True, **streams | popen)
        self._processes.append(process)
        return process

    def finish(self, process, exits=0):
        stdout, stderr = process.communicate(timeout=_PATIENCE)
        assert process.returncode == exits, stderr
        assert "Traceback" not in stderr, stderr
        return subprocess.CompletedProcess([], exits, stdout, stderr)

    def run(self, *arguments, exits=0, **popen):
        return self.finish(self.start(*arguments, **popen), exits)

    def on_terminal(self, *arguments, exits=0):
        """Returns all that the screen was sent."""
        screen, terminal = pty.openpty()
        process = self.start(*arguments, stdout=terminal, stderr=terminal)
        os.close(terminal)
        shown = b""
        with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as output:
            while chunk := output.read(4096):
                shown += chunk
        assert process.wait() == exits, shown
        return shown.decode()

    def crawl(self, url=None, *more, exits=0, **options):
        """Returns what the crawl told the user."""
        return self.run(*site_command(url, *more, **options), exits=exits).stderr

    def sql(self, statement, *values):
        if "CRAWL_DB" in self.env:
            import psycopg

            with psycopg.connect(self.env["CRAWL_DB"]) as server:
                cursor = server.execute(statement.replace("%", "%%").replace("?", "%s"), values)
                return cursor.fetchall() if cursor.description else []
        with closing(sqlite3.connect(self.store, timeout=60)) as connection, connection:
            return connection.execute(statement, values).fetchall()

    @contextmanager
    def locked(self):
        """Holds the store's write lock."""
        with closing(open_store(self.env.get("CRAWL_DB", self.store))) as db, db.transaction():
            yield

    def shorten_lock_tries(self):
        """Later forks say after half a second, not five, that they wait for a named lock or for SQLite."""
        for module in ("database", "dialects.sqlite"):
            self._constants[f"crawlproj.store.{module}.LOCK_TRY_SECONDS"] = 0.5

    def suspend(self, process):
        """Stops a process outside a transaction. The signal takes a moment, in which it must get no lock."""
        waiting = """SELECT 1 FROM pg_locks JOIN pg_database ON oid = database
            WHERE NOT granted AND datname = current_database()"""
        with self.locked():
            process.send_signal(signal.SIGSTOP)
            wait_until(lambda: _is_stopped(process) or process.poll() is not None)
            wait_until(lambda: "CRAWL_DB" not in self.env or not self.sql(waiting))

    def cell(self, url, columns):
        (row,) = self.sql(f"SELECT {columns} FROM urls WHERE url = ?", url)
        return row if len(row) > 1 else row[0]

    def working(self, web):
        rows = self.sql("SELECT url FROM urls WHERE status_code = 200 AND url LIKE ? || '%'", web.home)
        return sorted(url.removeprefix(web.origin) for (url,) in rows)

    def let_pass(self, span):
        """Make every visit as much older as SQLite's modifier says."""
        self.sql("UPDATE urls SET mtime = datetime(mtime, '-' || ?)", span)

    def close(self):
        for process in self._processes:
            process.kill()
            process.communicate()


def _is_stopped(process):
    with suppress(FileNotFoundError, ProcessLookupError):
        threads = Path(f"/proc/{process.pid}/task").iterdir()
        return {(each / "stat").read_text().rpartition(") ")[2][0] for each in threads} == {"T"}
    return False


def site_command(url=None, *more, **options):
    options = ({"url": url} if url else {}) | options
    return [
        "crawl",
        "site",
        *more,
        *(word for pair in options.items() for word in ("-a", "{}={}".format(*pair))),
    ]


def setting(**values):
    return [word for name, value in values.items() for word in ("-s", f"{name}={value}")]


NO_RETRIES = setting(RETRY_TIMES=0)
