"""Follows docs/tutorial.md, and compares each command's output with what the page shows."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from tests.support import ROOT
from tests.support.transcripts import Terminal, blocks, comparable, steps


@contextmanager
def web_server(command, folder):
    """Runs the tutorial's server on a free port, and yields the first line that it prints."""
    command = command.removesuffix("&").replace("8000", "0").replace("python", shlex.quote(sys.executable))
    script = ["bash", "-c", f"PYTHONUNBUFFERED=1 exec {command}"]
    with subprocess.Popen(script, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline()
        finally:
            server.kill()


def check_the_service(terminal, shown):
    service = terminal.cli.start("serve", "--port", 0, stderr=subprocess.STDOUT)
    output = "".join(service.stdout.readline() for _ in shown.splitlines())
    service.terminate()
    service.wait()
    output = re.sub(r":\d+/\?token=\S+", ":8642/?token=...", output)
    assert comparable(output) == comparable(terminal.localised(shown))


def test_the_tutorial(cli, tmp_path):
    cli.folder = tmp_path / "crawlproj"
    for file in shutil.copytree(ROOT / "demo" / "site", cli.folder / "demo" / "site").rglob("*"):
        os.utime(file, (1e9, 1e9))  # The server's dates have whole seconds, and a test edits within one.
    terminal = Terminal(cli, {"/home/me": str(tmp_path)})
    with ExitStack() as servers:
        for command, shown in steps("".join(blocks("docs/tutorial.md", "console"))):
            if command.startswith("cd "):
                cli.folder = (cli.folder / command.removeprefix("cd ")).resolve()
            elif command.endswith("&"):
                greeting = servers.enter_context(web_server(command, cli.folder))
                terminal.names["8000"] = re.search(r"port (\d+)", greeting)[1]
                assert greeting == terminal.localised(shown)
            elif command == "crawlproj serve":
                check_the_service(terminal, shown)
            else:
                terminal.check(command, shown, exits=4 if "linkcheck" in command else 0)
