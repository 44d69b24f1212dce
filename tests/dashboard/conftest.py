import json
import socket
from contextlib import ExitStack
from http.client import HTTPConnection
from importlib.util import find_spec
from urllib.parse import urlencode, urlsplit

import pytest

from crawlproj.store.opening import open_store
from tests.support import require

TOKEN = "the-token-of-the-tests"


class Dashboard:
    """A client that sends the token. A browser opens `link` first, which logs it in."""

    def __init__(self, port, token):
        self.port, self.token = port, token
        self.url = f"http://127.0.0.1:{port}/"
        self.link = f"{self.url}?{urlencode({'token': token})}"

    def ask(self, path, method="GET", body=None, **headers):
        """A header of None is left out, and `_` in a name stands for `-`."""
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        sent = {name.replace("_", "-"): value for name, value in headers.items() if value is not None}
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(method, path, body, sent)
        answer = connection.getresponse()
        answer.text = answer.read().decode()
        connection.close()
        return answer

    def text(self, path):
        answer = self.ask(path)
        assert answer.status == 200, path
        return answer.text

    def post(self, path, form=(), **headers):
        body = urlencode(form, doseq=True)
        return self.ask(path, "POST", body, Content_Type="application/x-www-form-urlencoded", **headers)

    def api(self, path, method="GET", body=None, status=200):
        sent = None if body is None else json.dumps(body)
        answer = self.ask(f"/api/{path}", method, sent, Content_Type="application/json")
        assert answer.status == status, answer.text
        return json.loads(answer.text or "null")


@pytest.fixture
def dashboard(cli):
    """Starts `scrapy dashboard`."""
    require(find_spec("starlette") and find_spec("uvicorn"), "the dashboard extra")
    cli.env["XDG_STATE_HOME"] = str(cli.folder / "state")

    def start(*options):
        link = urlsplit(cli.start("dashboard", "--port", "0", *options).stdout.readline().strip())
        return Dashboard(link.port, link.query.removeprefix("token=") or cli.env["CRAWL_DASHBOARD_TOKEN"])

    return start


@pytest.fixture
def app(cli):
    """Starts the pages and the API in this process, writable and with no scheduler, on the store of `cli`."""
    require(find_spec("starlette") and find_spec("uvicorn"), "the dashboard extra")
    from crawlproj.dashboard.server import make_app, serving
    from crawlproj.dashboard.tokens import Token

    def start(may_write=True, **options):
        location = str(cli.env.get("CRAWL_DB") or cli.store)
        open_store(location).close()
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        port = listener.getsockname()[1]
        stack.enter_context(
            serving(make_app(location, Token(TOKEN), may_write=may_write, **options), listener)
        )
        return Dashboard(port, TOKEN)

    with ExitStack() as stack:
        yield start
