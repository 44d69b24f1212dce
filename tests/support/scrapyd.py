"""A real scrapyd server on loopback."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from benchmarks.manuals import free_port, wait_for_port
from tests.support import require
from tests.support.web import wait_until

CLEAN = {
    name: value
    for name, value in os.environ.items()
    if name not in ("PYTHONPATH", "CRAWL_DB", "PYTHONDONTWRITEBYTECODE")
}


def run(*command, cwd):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=CLEAN, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Scrapyd:
    def __init__(self, folder, port, process):
        self._process = process
        self.project = "crawlproj"
        self.folder, self.url = folder, f"http://127.0.0.1:{port}/"

    def call(self, action, query="", **form):
        data = urlencode({"project": self.project, **form}).encode() if form else None
        with build_opener(ProxyHandler({})).open(f"{self.url}{action}.json?{query}", data) as response:
            answer = json.load(response)
        assert answer["status"] == "ok", answer
        return answer

    def deploy(self, source, version):
        settings = source / "scrapy.cfg"
        settings.write_text(settings.read_text().replace("http://127.0.0.1:6800/", self.url))
        run(Path(sys.executable).with_name("scrapyd-deploy"), "--version", version, cwd=source)
        assert self.call("listversions", f"project={self.project}")["versions"][-1] == version

    def schedule(self, spider="site", **options):
        return self.call("schedule", spider=spider, **options)["jobid"]

    def kill_with_its_job(self):
        (job,) = self.call("listjobs", f"project={self.project}")["running"]
        self._process.kill()
        os.kill(job["pid"], signal.SIGKILL)

    def log_of(self, job):
        wait_until(
            lambda: (
                job in [each["id"] for each in self.call("listjobs", f"project={self.project}")["finished"]]
            )
        )
        return next(self.folder.glob(f"logs/*/*/{job}.log")).read_text()


@contextmanager
def scrapyd_in(folder, python, **environment):
    require(find_spec("scrapyd") and find_spec("scrapyd_client"), "the scrapyd extra")
    port = free_port()
    folder.mkdir()
    (folder / "scrapyd.conf").write_text(f"[scrapyd]\nhttp_port = {port}\npoll_interval = 0.1\n")
    command = [python, "-m", "scrapyd"]
    with subprocess.Popen(command, cwd=folder, env=CLEAN | environment, stdout=subprocess.DEVNULL) as server:
        try:
            wait_for_port(port, server)
            yield Scrapyd(folder, port, server)
        finally:
            server.terminate()
