"""`git http-backend` on loopback, and repositories for it to serve."""

import os
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

_AUTHOR = ("-c", "user.name=test", "-c", "user.email=test@localhost")
Answer = tuple[int, dict[str, str]]


def git(folder: Path, *arguments: str) -> str:
    command = ["git", *_AUTHOR, *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


class GitServer(ThreadingHTTPServer):
    def __init__(self, root: Path, latency: float = 0) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root, self.latency = root, latency
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.paths: list[str] = []
        self.instead: Callable[[BaseHTTPRequestHandler], Answer | None] = lambda _: None
        """May answer in git's place."""
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def publish(self, name: str, size: int = 0) -> str:
        """A repository whose file NAME holds its name."""
        folder = self.root / name
        folder.mkdir(parents=True)
        (folder / "NAME").write_text(name)
        (folder / "ballast").write_bytes(os.urandom(size))
        for command in ("init --template= -b main", "add .", "commit -m first"):
            git(folder, *command.split())
        return f"{self.origin}/{name}"


class _Handler(BaseHTTPRequestHandler):
    server: GitServer

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.paths.append(self.path)
        time.sleep(self.server.latency)
        answer, output = self.server.instead(self), b""
        if answer is None:
            answer, output = self._ask_git(body)
        with suppress(ConnectionError):
            self.send_response(answer[0])
            for name, value in answer[1].items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(output)

    do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _ask_git(self, body: bytes) -> tuple[Answer, bytes]:
        path, _, query = self.path.partition("?")
        environment = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], input=body, env=environment, capture_output=True, check=False
        )
        head, _, output = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return (int(headers.pop("Status", "200")[:3]), headers), output
