"""A real PostgreSQL server on loopback, in a temporary folder."""

import os
import shutil
import subprocess
from itertools import count
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.manuals import free_port

PASSWORD = "s3cret-word"
# The server refuses to run as root.
_USER = "postgres" if os.geteuid() == 0 else None


class Postgresql:
    def __init__(self, *, durable: bool = False) -> None:
        self._folder, self._numbers = Path(mkdtemp()), count()
        self.port = free_port()
        self.url = f"postgresql://crawler:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        (self._folder / "password").write_text(PASSWORD)
        if _USER:
            shutil.chown(self._folder, _USER)
        self._run(
            "initdb",
            "-D",
            "data",
            "-U",
            "crawler",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "-N",
        )
        with (self._folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write(f"port = {self.port}\nlisten_addresses = '127.0.0.1'\n")
            settings.write(f"unix_socket_directories = ''\nfsync = {durable}\n")
        self.control("start")

    @staticmethod
    def programs() -> Path | None:
        """Debian keeps them off the PATH."""
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        return Path(found).resolve().parent if found else None

    def control(self, *action: str) -> None:
        self._run("pg_ctl", "-D", "data", "-l", "log", "-w", *action)

    def new_store(self) -> str:
        """The URL of an empty schema."""
        schema = f"store_{next(self._numbers)}"
        self._run("psql", self.url, "-c", f"CREATE SCHEMA {schema}")
        return f"{self.url}?options=-csearch_path%3D{schema}"

    def close(self) -> None:
        self.control("stop", "-m", "immediate")
        shutil.rmtree(self._folder)

    def _run(self, program: str, *arguments: str) -> None:
        command = [f"{self.programs()}/{program}", *arguments]
        subprocess.run(command, cwd=self._folder, user=_USER, check=True, stdout=subprocess.DEVNULL)
