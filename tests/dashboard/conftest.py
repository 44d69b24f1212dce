from http.client import HTTPConnection
from importlib.util import find_spec

import pytest

from tests.support import require


class Dashboard:
    def __init__(self, cli, *options):
        require(find_spec("starlette") and find_spec("uvicorn"), "the dashboard extra")
        self.url = cli.start("dashboard", "--port", "0", *options).stdout.readline().strip()
        self.port = int(self.url.rpartition(":")[2].strip("/"))

    def ask(self, path, method="GET", **headers):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(method, path, headers=headers)
        answer = connection.getresponse()
        answer.text = answer.read().decode()
        connection.close()
        return answer

    def text(self, path):
        answer = self.ask(path)
        assert answer.status == 200, path
        return answer.text


@pytest.fixture
def dashboard(cli):
    return lambda *options: Dashboard(cli, *options)
