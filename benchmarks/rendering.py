"""Sites that need a browser, beside Crawlee: python -m benchmarks.rendering CRAWLEE_PYTHON [PAGES [ROUNDS]]

CRAWLEE_PYTHON is the interpreter of an environment with `crawlee[adaptive-crawler,parsel]`, or `-` for none.
Both crawlers use the system's Chromium. Vue comes from the folder that `.ci/run` installs it in.
"""

import json
import os
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.measuring import PYTHON, cost_of
from crawlproj.store.copies import stored_body
from crawlproj.store.opening import open_store

_NODE_MODULES = Path(os.environ.get("TEST_NODE_MODULES") or Path.home() / ".cache/crawlproj/node_modules")
_SHELL = """<!doctype html><title>Teas</title><div id="app"></div><script src="/vue.js"></script><script>
fetch('/api' + location.pathname).then(answer => answer.json()).then(page => Vue.createApp({
  data: () => page,
  template: `<main><h1>{{ title }}</h1><p>{{ text }}</p>
    <a v-for="link in links" :href="link">more</a></main>`,
}).mount('#app'))</script>"""
_SHELLS_IN_TEN = {"client-rendered": 10, "mixed": 2}
_TEXT = " ".join(f"word{number}" for number in range(250))


def _site(pages: int, shells_in_ten: int) -> dict[str, tuple[str, bytes]]:
    """Each page links to five more. Shells lie in a folder of their own, which Crawlee can learn."""
    paths = ["/"] + [f"/{'app' if at % 10 < shells_in_ten else 'docs'}/{at}" for at in range(1, pages)]
    files = {"/vue.js": ("text/javascript", (_NODE_MODULES / "vue/dist/vue.global.prod.js").read_bytes())}
    for at, path in enumerate(paths):
        title, text, links = f"Tea {at}", f"{_TEXT} end-of-text", paths[5 * at + 1 : 5 * at + 6]
        anchors = "".join(f'<a href="{link}">more</a>' for link in links)
        html = f"<!doctype html><title>Teas</title><main><h1>{title}</h1><p>{text}</p>{anchors}</main>"
        files[path] = "text/html", (_SHELL if at % 10 < shells_in_ten else html).encode()
        data = {"title": title, "text": text, "links": links}
        files[f"/api{path}"] = "application/json", json.dumps(data).encode()
    return files


@contextmanager
def _serve(files: dict[str, tuple[str, bytes]], requests: list[str]) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            requests.append(self.path)
            content_type, body = files.get(self.path, ("text/plain", b""))
            self.send_response(200 if body else 404)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "max-age=3600" if self.path == "/vue.js" else "no-cache")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def _whole_pages(folder: Path) -> int:
    if not (folder / "crawl.db").exists():
        return len({line for line in (folder / "output").read_text().splitlines() if "end-of-text" in line})
    with closing(open_store(folder / "crawl.db")) as db:
        return sum(
            b"end-of-text" in (stored_body(db, url) or b"") for url in db.column("SELECT url FROM urls")
        )


def main(crawlee_python: str, pages: int = 200, rounds: int = 3) -> None:
    commands = {"crawlproj": [*PYTHON, "crawlproj", "crawl", "site", "-a", "url={url}"]}
    if crawlee_python != "-":
        crawlee = [crawlee_python, str(Path(__file__).with_name("crawlee_crawler.py")), "{url}"]
        chromium = shutil.which("chromium") or ""
        commands |= {f"Crawlee, {kind}": [*crawlee, kind, chromium] for kind in ("browser", "adaptive")}
    print(f"{'site':<17}{'crawler':<19}{'whole pages':>12}{'requests':>9}{'seconds':>9}")
    for site, shells_in_ten in _SHELLS_IN_TEN.items():
        requests: list[str] = []
        with _serve(_site(pages, shells_in_ten), requests) as url:
            for name, command in commands.items():
                times, whole = [], []
                for _ in range(rounds):
                    requests.clear()
                    with TemporaryDirectory() as folder:
                        times.append(
                            cost_of([word.format(url=url) for word in command], Path(folder)).seconds
                        )
                        whole.append(_whole_pages(Path(folder)))
                print(
                    f"{site:<17}{name:<19}{min(whole):>12}{len(requests):>9}{median(times):>9.1f}", flush=True
                )


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
